"""Makes one call with a stock package for each line of JSON that it reads, and prints what the package gave."""

import asyncio
import io
import json
import os
import sys

import boto3
import botocore.exceptions
import httpx
import slack_sdk
import stripe
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

GATEWAY = os.environ["GATEWAY"]

# This package trusts only the file that its own setting names.
stripe.ca_bundle_path = os.environ["SSL_CERT_FILE"]


def refund(key, amount):
    client = stripe.StripeClient(key, base_addresses={"api": f"{GATEWAY}/proxy/stripe"})
    try:
        return {"result": client.v1.refunds.create({"charge": "ch_1", "amount": amount}).id}
    except stripe.StripeError as error:
        return {"code": error.error.code, "message": error.user_message}


def aws(key, service, method, arguments):
    client = boto3.client(
        service,
        endpoint_url=f"{GATEWAY}/proxy/{service}",
        region_name="eu-west-1",
        aws_access_key_id=key,
        aws_secret_access_key="unused",
    )
    if method == "upload_fileobj":
        arguments["Fileobj"] = io.BytesIO(b"x" * arguments.pop("size"))
    try:
        reply = getattr(client, method)(**arguments) or {}
    except botocore.exceptions.ClientError as error:
        return {"code": error.response["Error"]["Code"], "message": error.response["Error"]["Message"]}
    return {"result": reply["Body"].read().decode() if "Body" in reply else reply.get("Item")}


def share_file(key, channel, content):
    client = slack_sdk.WebClient(key, base_url=f"{GATEWAY}/proxy/slack/")
    try:
        return {"result": client.files_upload_v2(channel=channel, filename="a.txt", content=content)["ok"]}
    except slack_sdk.errors.SlackApiError as error:
        return {"code": error.response["error"], "message": error.response["message"]}


async def call_tool(key, path, name, arguments):
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60) as http,
        streamable_http_client(GATEWAY + path, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        await session.list_tools()
        result = await session.call_tool(name, arguments)
    return {"message" if result.isError else "result": result.content[0].text}


CALLS = {
    "refund": refund,
    "aws": aws,
    "share": share_file,
    "tool": lambda *given: asyncio.run(call_tool(*given)),
}

for line in sys.stdin:
    name, *given = json.loads(line)
    print(json.dumps(CALLS[name](*given)), flush=True)
