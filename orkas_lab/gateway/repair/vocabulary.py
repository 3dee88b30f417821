"""Word lists. In a table, commas part the groups, and a group's words all mean the same."""

from collections.abc import Iterable


def _groups(table: str) -> list[tuple[str, ...]]:
    return [tuple(group.split()) for group in table.split(",")]


def _words(table: str) -> frozenset[str]:
    return frozenset(table.split())


MONTHS = _groups(
    "january jan, february feb, march mar, april apr, may, june jun, july jul, august aug, september sep sept,"
    "october oct, november nov, december dec"
)
WEEKDAYS = _groups(
    "monday mon 周一 星期一, tuesday tue tues 周二 星期二, wednesday wed 周三 星期三,"
    "thursday thu thur thurs 周四 星期四, friday fri 周五 星期五, saturday sat 周六 星期六,"
    "sunday sun 周日 星期日 星期天"
)
TIME_UNITS = _groups(
    "ms millisecond milliseconds msec millis 毫秒, s second seconds sec secs 秒 秒钟,"
    "min minute minutes mins m 分钟,"
    "h hour hours hr hrs 小时 个小时, d day days 天, w week weeks wk 周 星期,"
    "month months mo 个月, y year years yr yrs 年"
)
UNIT_FAMILIES = [
    TIME_UNITS,
    _groups(
        "mm millimeter millimeters millimetre millimetres 毫米, cm centimeter centimeters centimetre centimetres 厘米,"
        "m meter meters metre metres 米, km kilometer kilometers kilometre kilometres 公里 千米, in inch inches 英寸,"
        "ft foot feet 英尺, yd yard yards, mi mile miles 英里"
    ),
    _groups(
        "mg milligram milligrams 毫克, g gram grams 克, kg kilogram kilograms kgs 公斤 千克, lb pound pounds lbs 磅,"
        "oz ounce ounces"
    ),
    _groups(
        "ml milliliter milliliters millilitre millilitres 毫升, l liter liters litre litres 升, gal gallon gallons"
    ),
    _groups(
        "c celsius centigrade °c ℃ degreescelsius 摄氏度 摄氏,f fahrenheit °f ℉ degreesfahrenheit 华氏度 华氏, k kelvin"
    ),
    _groups(
        "byte bytes 字节, kb kilobyte kilobytes, mb megabyte megabytes, gb gigabyte gigabytes, tb terabyte terabytes"
    ),
    _groups("px pixel pixels 像素, pt point points"),
    _groups("% percent percentage pct 百分比"),
]

FAMILIES = [
    MONTHS,
    WEEKDAYS,
    _groups("asc ascending ascend 升序, desc descending descend 降序"),
    _groups("min minimum, max maximum, avg average, sum, count, std stddev standarddeviation"),
    _groups("dev development, prod production, staging, test"),
    _groups("yes y true, no n false"),
    _groups("male m, female f"),
    _groups("a, b, c, d, e, f"),
    _groups("xs extrasmall, s small, m medium, l large, xl extralarge"),
    _groups("low 低, medium med 中, high 高"),
    _groups(
        "eq equal equals = ==, ne neq notequal notequals !=, gt greaterthan >, gte ge >=, lt lessthan <, lte le <="
    ),
    _groups(
        "en english 英语 英文, zh chinese 中文, fr french, de german, es spanish, ja japanese, ko korean, it italian,"
        "pt portuguese, ru russian"
    ),
    _groups("usd usdollar usdollars 美元, eur euro euros € 欧元, gbp £ 英镑, cny rmb 人民币, jpy 日元"),
    _groups("js javascript, ts typescript, py python, md markdown, txt text, json, html, csv, pdf"),
]
"""Short forms that hold only among their kind, as those of units do."""

SHORT_FORMS = _groups(
    "admin administrator, info information, warn warning, err error,"
    "config configuration, auto automatic, jpg jpeg, yaml yml,"
    "canceled cancelled, gray grey, color colour, center centre, postgres postgresql, int integer, bool boolean,"
    "str string, repo repository, dir directory"
)
"""Short forms and spellings that hold anywhere."""

EXTREMES = _words("low high small large slow fast easy hard negative positive bad good short long 低 高")
DEGREES = EXTREMES | _words("medium moderate normal average neutral 中")
"""Steps of a scale that are known not to lie beyond "very high" or "very low"."""

KINDS = _words("class format level mode order plan priority severity size status type")
"""Nouns that add nothing to an option of a field of that name, as in "high priority"."""

COUNTABLE = _words(
    "album article artist book comment commit customer document email employee event file folder group hotel image"
    " invoice issue message movie page photo playlist post product project restaurant song task ticket track user video"
)
"""Nouns whose plural names the same kind of thing, as that of `http`, `window` or `future` does not."""

PEOPLE = {
    *("assignee", "author", "contact", "customer", "employee", "login", "member", "name", "owner", "patient"),
    *("payee", "person", "recipient", "reviewer", "sender", "surname", "user", "username"),
}
"""Fields whose options are names, of which a near miss is someone else's."""

WHOLE_SUMS = _words("budget salary income revenue loan principal investment savings rent 预算 工资")
"""Sums that are not counted in cents, even by an integer."""
SURELY_MONEY = WHOLE_SUMS | _words(
    "price cost fee subtotal wage profit pay payment payout refund charge deposit fare tip tax bid spend spending"
    " expense bill money cash donation debt worth 金额 价格 费用"
)
MONEY = SURELY_MONEY | _words("amount amt total sum balance")
"""An amount may also be one of shares or flour."""
MEASURES = _words(
    "age brightness count degree delay depth distance duration height interval length mass number num opacity"
    " population quantity radius size temp temperature term time timeout ttl volume wait weight width"
    " 距离 时长 时间 超时 重量 温度"
)
NEUTRAL = _words(
    "a an the this that which of for to from at by into as or and with on if not be is are was being been has"
    " have will should must can may it its you your their us optional required specified given before after"
    " including excluding min max minimum maximum least most lowest highest upper lower value limit target initial"
    " starting final new current original estimated expected desired available allowed average annual monthly"
    " weekly daily yearly net gross due down paid charged refunded send sent transfer transferred withdraw"
    " withdrawn deposited invest invested borrow borrowed loaned donate buy bought sell sold convert converted add"
    " apply applied set use want willing live search filter range request order customer user account purchase"
    " sale shipping discount interest transaction invoice how much many long back off 转账 单位 为"
)
"""Words that say nothing of how a number is counted."""
THINGS = _words(
    "item line row product ticket hotel room flight trip ride meal meeting stay file image video object package stock"
    " fund property house home car vehicle book course service subscription project campaign company business employee"
)
"""What has a price or a size."""
OTHER_FIELDS = _words(
    "id name title description note memo reason comment message email recipient payee merchant sku qty date start end"
    " query keyword category brand genre color location city address origin destination source status method sort"
)
"""Names of fields that do not give the unit of a number beside them."""

_CURRENCIES = {
    "usd": "$ us$ dollar dollars 美元",
    "eur": "€ euro euros 欧元",
    "gbp": "£ sterling british pound pounds 英镑",
    "cny": "¥ 元 块 rmb yuan 人民币",
    "jpy": "¥ 円 yen 日元",
    "inr": "₹ rupee rupees",
    "krw": "₩",
    "cad": "$ c$ ca$ canadian",
    "aud": "$ a$ au$ australian",
    "hkd": "$ hk$ 港币 港元",
    "sgd": "$ s$",
    "nzd": "$ nz$",
    "brl": "r$ reais",
    "mxn": "peso pesos",
    "chf": "franc francs",
    "rub": "₽ rubles",
    "btc": "bitcoin",
    "eth": "ether",
    "sek": "krona kronor",
    "nok": "krone kroner",
    "dkk": "krone kroner",
    "pln": "zloty zlotys",
    "czk": "koruna",
    "huf": "forint forints",
    "zar": "rand",
    "aed": "dirham dirhams",
    "ils": "shekel shekels",
    "thb": "baht",
    "idr": "rupiah",
    "myr": "ringgit",
    "ngn": "naira",
    "vnd": "",
    "twd": "nt$",
}


def _meanings(groups: Iterable[tuple[str, ...]]) -> dict[str, set[str]]:
    meanings: dict[str, set[str]] = {}
    for group in groups:
        for name in group:
            meanings.setdefault(name, set()).add(group[0])
    return meanings


CURRENCY_CODES = _meanings((code, *names.split()) for code, names in _CURRENCIES.items())
"""From a sign or a name to the currencies that it may stand for."""
UNITS = _meanings(group for family in UNIT_FAMILIES for group in family)
