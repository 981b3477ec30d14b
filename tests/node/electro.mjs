// ElectroDB's side of `mappers.rs`: one verb on each of some members, and what it then reads.
import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { Entity } from "electrodb";

const [endpoint, table, verb, json] = process.argv.slice(2);
const credentials = { accessKeyId: "dummy", secretAccessKey: "dummy" };
const client = new DynamoDBClient({ endpoint, region: "us-east-1", credentials });
const text = { type: "string", required: true };
const members = new Entity(
  {
    model: { entity: "member", version: "1", service: "app" },
    attributes: { team: text, name: text, city: text, joined: text },
    indexes: {
      primary: { pk: { field: "pk", composite: ["team"] }, sk: { field: "sk", composite: ["name"] } },
      byCity: {
        index: "gsi1",
        pk: { field: "gsi1pk", composite: ["city"] },
        sk: { field: "gsi1sk", composite: ["joined"] },
      },
    },
  },
  { client, table },
);

const verbs = {
  create: (member) => members.create(member).go(),
  move: ({ team, name, city }) => members.patch({ team, name }).set({ city }).go(),
  find: ({ city, joined }) => members.query.byCity({ city, joined }).go(),
  delete: ({ team, name }) => members.remove({ team, name }).go(),
};
const found = [];
for (const member of JSON.parse(json)) {
  const { data } = await verbs[verb](member);
  if (verb === "find") found.push(...data);
}
console.log(JSON.stringify(found));
