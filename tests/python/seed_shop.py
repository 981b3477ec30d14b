"""Gives the admin example's table an item with no index key, and an index that the code lacks."""

import sys

import boto3

session = boto3.Session("dummy", "dummy", region_name="us-east-1")
table = session.resource("dynamodb", endpoint_url=sys.argv[1]).Table("Shop")
table.put_item(
    Item={"pk": "CUSTOMER#a", "sk": "PROFILE", "customer_id": "a", "email": "A@example.com"}
)
index = {
    "IndexName": "by_hand",
    "KeySchema": [{"AttributeName": "email", "KeyType": "HASH"}],
    "Projection": {"ProjectionType": "ALL"},
}
table.update(
    AttributeDefinitions=[*table.attribute_definitions, {"AttributeName": "email", "AttributeType": "S"}],
    GlobalSecondaryIndexUpdates=[{"Create": index}],
)
