"""Checks the items that dynasharp wrote, and writes equal ones as a boto3 program would."""

import sys
from datetime import date, datetime, timezone
from decimal import Decimal
from uuid import UUID

import boto3
from boto3.dynamodb.types import Binary

endpoint, name = sys.argv[1:]
session = boto3.Session("dummy", "dummy", region_name="us-east-1")
table = session.resource("dynamodb", endpoint_url=endpoint).Table(name)

time = datetime(2031, 3, 4, 5, 6, 7, 89000, timezone.utc)
shared = {
    "text": 'é"\\\n語🦀',
    "letter": "x",
    "integer": -(2**63),
    "float": Decimal("94.52706955539223"),
    "flag": True,
    "blob": Binary(b"\x00\xff\x10"),
    "byte_list": Binary(b"\x01\x02"),
    "list": [1, None],
    "pair": [1, ""],
    "map": {"a": "Pickup", "b": {"Locker": 7}, "c": {"Courier": {"name": "Bo"}}},
    "strings": {"a", "b"},
    "numbers": {-1, 2},
    "blobs": {Binary(b"\x00"), Binary(b"\xff")},
    "day": date(2031, 3, 4).isoformat(),
    "uuid": str(UUID(int=0xAB)),
    "json": {"n": 7, "x": [Decimal("94.52706955539223"), None]},
}
more = {
    "shared": [{"sku": "TEA", "quantity": 1}],
    "status": "Paid",
    "exact": Decimal("12345678901234567890.123456789012345678"),
    "until": int(datetime(2045, 1, 1, tzinfo=timezone.utc).timestamp()),
}

found = table.get_item(Key={"id": "rust"})["Item"]
assert datetime.fromisoformat(found.pop("time")) == time
assert found == {"id": "rust", **shared}, found
found = table.get_item(Key={"id": "rust 2"})["Item"]
assert found == {"id": "rust 2", **more}, found

table.put_item(Item={"id": "python", "nothing": None, "time": time.isoformat(), **shared})
table.put_item(Item={"id": "python 2", **more})
