"""PynamoDB's side of `mappers.rs`: one verb on each of some guests, and what it then reads."""

import json
import sys
from datetime import datetime

from pynamodb.attributes import (
    DiscriminatorAttribute,
    UnicodeAttribute,
    UTCDateTimeAttribute,
    VersionAttribute,
)
from pynamodb.indexes import AllProjection, GlobalSecondaryIndex
from pynamodb.models import Model

endpoint, table, verb, given = sys.argv[1:]


class ByCity(GlobalSecondaryIndex):
    class Meta:
        index_name = "gsi2"
        projection = AllProjection()

    gsi2pk = UnicodeAttribute(hash_key=True)
    joined = UTCDateTimeAttribute(range_key=True)


class Guest(Model, discriminator="Guest"):
    class Meta:
        table_name = table
        host = endpoint
        region = "us-east-1"
        aws_access_key_id = "dummy"
        aws_secret_access_key = "dummy"

    pk = UnicodeAttribute(hash_key=True)
    sk = UnicodeAttribute(range_key=True)
    cls = DiscriminatorAttribute()
    team = UnicodeAttribute()
    name = UnicodeAttribute()
    city = UnicodeAttribute()
    gsi2pk = UnicodeAttribute()
    joined = UTCDateTimeAttribute()
    version = VersionAttribute()
    by_city = ByCity()


found = []
for fields in json.loads(given):
    team, name, city = fields["team"], fields["name"], fields["city"]
    joined = datetime.fromisoformat(fields["joined"].replace("Z", "+00:00"))
    key, place = (f"TEAM#{team}", f"GUEST#{name}"), f"CITY#{city}"
    if verb == "create":
        guest = Guest(*key, team=team, name=name, city=city, gsi2pk=place, joined=joined)
        guest.save(condition=Guest.pk.does_not_exist())
    elif verb == "move":
        Guest.get(*key).update([Guest.city.set(city), Guest.gsi2pk.set(place)])
    elif verb == "delete":
        Guest.get(*key).delete()
    else:
        for guest in Guest.by_city.query(place, Guest.joined == joined):
            when = guest.joined.isoformat(timespec="milliseconds").replace("+00:00", "Z")
            found.append({"team": guest.team, "name": guest.name, "city": guest.city, "joined": when})
print(json.dumps(found))
