"""The client that the official conformance suite runs: `ol.mcp`, with what each scenario's user would give it."""

import asyncio
import json
import os
import sys
import time
import uuid

import httpx2
import jwt
from mcp.client import oauth

import orkas_lab as ol

PATIENCE = 200
"""All the clients start at once and at a low priority, so any of them can be kept waiting for long."""

visits = []


async def open_url(url):
    """Stands in for the browser. The suite's authorization server redirects at once."""

    async def stay_local(request):
        assert request.url.host in ("127.0.0.1", "localhost")

    async def visit():
        async with httpx2.AsyncClient(follow_redirects=True, event_hooks={"request": [stay_local]}) as browser:
            await browser.get(url, timeout=PATIENCE)

    visits.append(asyncio.create_task(visit()))


def issuer_of(url):
    """A user would know it. The suite gives it only through the server's metadata."""
    refusal = httpx2.post(url, json={"jsonrpc": "2.0", "id": 0, "method": "ping"}, timeout=PATIENCE)
    metadata = refusal.headers["www-authenticate"].split('resource_metadata="')[1].split('"')[0]
    return httpx2.get(metadata, timeout=PATIENCE).json()["authorization_servers"][0]


def auth_for(scenario, url, given):
    async def sign(audience):
        claims = {"iss": given["client_id"], "sub": given["client_id"], "aud": audience, "jti": str(uuid.uuid4())}
        key = jwt.Key.load(given["private_key_pem"], given["signing_algorithm"])
        return jwt.encode(claims | {"exp": int(time.time()) + 300}, key, given["signing_algorithm"])

    async def exchange_identity(context):
        form = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "requested_token_type": "urn:ietf:params:oauth:token-type:id-jag",
            "subject_token_type": "urn:ietf:params:oauth:token-type:id_token",
            "subject_token": given["idp_id_token"],
            "client_id": given["idp_client_id"],
            "audience": client["issuer"],
            "resource": url,
        }
        return httpx2.post(given["idp_token_endpoint"], data=form, timeout=PATIENCE).json()["access_token"]

    if not scenario.startswith("auth/"):
        return None
    if "client_id" not in given:
        document = "https://conformance-test.local/client-metadata.json"  # An identifier, which nobody fetches.
        # The SDK sends a metadata document's id to a server without RFC 9207 only if its user says so.
        settings = {url: oauth.ServerSettings(allow_fixed_redirect_uri="cimd" in scenario)}
        return oauth.BrowserAuth("Orkas Lab", open_url=open_url, client_metadata_url=document, server_settings=settings)
    client = {"issuer": issuer_of(url), "client_id": given["client_id"]}
    client |= {"assertion_provider": sign} if "private_key_pem" in given else {"client_secret": given["client_secret"]}
    if "client-credentials" in scenario:
        return oauth.ClientCredentialsAuth(url, scopes=[], **client)
    grant = {"grant": oauth.jwt_bearer(exchange_identity), "scopes": []} if "idp_id_token" in given else {}
    settings = oauth.ServerSettings(client=oauth.RegisteredClient(**client), **grant)
    return oauth.BrowserAuth("Orkas Lab", open_url=open_url, server_settings={url: settings})


url, scenario = sys.argv[-1], os.environ["MCP_CONFORMANCE_SCENARIO"]
auth = auth_for(scenario, url, json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")))
with ol.mcp(url, auth=auth, ask=lambda message, schema: {}, connect_timeout=PATIENCE, timeout=PATIENCE) as server:
    for name in server.capabilities().operations:
        server.call(name, {"a": 5, "b": 3} if name == "add_numbers" else {})
