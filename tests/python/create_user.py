"""Spends moto's three unchecked calls on a user who may use DynamoDB, and prints the user's key."""

import json
import sys

import boto3

session = boto3.Session("dummy", "dummy", region_name="us-east-1")
iam = session.client("iam", endpoint_url=sys.argv[2])
policy = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "dynamodb:*", "Resource": "*"}],
}
iam.create_user(UserName="tests")
iam.put_user_policy(UserName="tests", PolicyName="tables", PolicyDocument=json.dumps(policy))
key = iam.create_access_key(UserName="tests")["AccessKey"]
print(key["AccessKeyId"], key["SecretAccessKey"])
