# The exports, judged by the tools that read them.
install_python_tools
tofu=$tools/tofu/bin/tofu
[ -x "$tofu" ] || micromamba create --quiet --yes --prefix "$tools/tofu" --channel conda-forge opentofu

example admin export cloudformation >"$scratch/table.json"
"$tools/python/bin/cfn-lint" "$scratch/table.json"

example admin export terraform >"$scratch/table.tf"
grep -q 'resource "aws_dynamodb_table"' "$scratch/table.tf"
"$tofu" fmt -check -diff "$scratch/table.tf"

example admin export cli-json | "$python" -m json.tool | expect_lines '"TableName": "Shop"'
example admin export markdown | expect_lines 'flowchart LR'
