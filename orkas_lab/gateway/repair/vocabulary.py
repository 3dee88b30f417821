"""Word lists. In a table, commas part the groups, and a group's words all mean the same."""

from collections.abc import Iterable


def _groups(table: str) -> list[tuple[str, ...]]:
    return [tuple(group.split()) for group in table.split(",")]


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
]

FAMILIES = [
    *UNIT_FAMILIES,
    MONTHS,
    WEEKDAYS,
    _groups("asc ascending ascend 升序, desc descending descend 降序"),
    _groups("min minimum, max maximum, avg average, sum, count, std stddev standarddeviation"),
    _groups("dev development, prod production, staging, test"),
    _groups("yes y true, no n false"),
    _groups("male m, female f"),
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
"""Short forms that hold only among their kind."""

SHORT_FORMS = _groups(
    "admin administrator, info information, warn warning, err error,"
    "config configuration, auto automatic, jpg jpeg, yaml yml,"
    "canceled cancelled, gray grey, color colour, center centre, postgres postgresql, int integer, bool boolean,"
    "str string, repo repository, dir directory"
)
"""Short forms and spellings that hold anywhere."""

PLAIN_DEGREES = {
    *("low", "medium", "moderate", "normal", "average", "high", "small", "large", "slow", "fast", "easy", "hard"),
    *("negative", "neutral", "positive", "bad", "good", "short", "long", "低", "中", "高"),
}
"""Steps of a scale that are known not to lie beyond "very high" or "very low"."""

PEOPLE = {
    *("assignee", "author", "contact", "customer", "employee", "login", "member", "name", "owner", "patient"),
    *("payee", "person", "recipient", "reviewer", "sender", "surname", "user", "username"),
}
"""Fields whose options are names, of which a near miss is someone else's."""

NOT_PLURALS = {
    *("https", "imaps", "ldaps", "smtps", "amqps", "mqtts", "rtsps", "rtmps", "grpcs", "coaps", "windows", "teams"),
    *("goods", "means", "futures", "customs", "glasses", "premises", "securities", "savings", "manners", "physics"),
}
"""Their final s makes them something else."""

_CURRENCIES = {
    "usd": "$ us$ dollar dollars 美元",
    "eur": "€ euro euros 欧元",
    "gbp": "£ sterling british 英镑",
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
