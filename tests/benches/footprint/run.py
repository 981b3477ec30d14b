"""What dynasharp costs outside its calls: checking a model, the first call, and binary size.

Builds a scratch project with default features. The method is in docs/benchmarks.md.
"""

import os
import pathlib
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PROJECT = ROOT / "target" / "footprint"
TARGET = ROOT / "target"
FIELD_TYPES = ["String", "u32", "i64", "bool", "Option<String>", "Vec<String>"]

MANIFEST = f"""
[package]
name = "footprint"
edition = "2024"

[[bin]]
name = "ours"
path = '{HERE / "ours.rs"}'

[[bin]]
name = "sdk"
path = '{HERE / "sdk.rs"}'

[workspace]

[dependencies]
aws-sdk-dynamodb = "1"
aws-smithy-runtime-api = "1"
aws-types = "1"
dynasharp = {{ path = '{ROOT / "dynasharp"}' }}
serde = {{ version = "1", features = ["derive"] }}
tokio = {{ version = "1", features = ["macros", "rt"] }}

[profile.dev]
debug = false

[profile.release]
strip = true
"""


def model(attributes: str) -> str:
    fields = "".join(f"pub field_{n}: {FIELD_TYPES[n % len(FIELD_TYPES)]}," for n in range(20))
    entities = (f"{attributes.replace('@', str(n))} pub struct Entity{n} {{ {fields} }}" for n in range(100))
    return "\n".join([*entities, "fn main() {}"])


def cargo(*arguments: str) -> float:
    environment = {**os.environ, "CARGO_TARGET_DIR": str(TARGET), "CARGO_INCREMENTAL": "0"}
    started = time.perf_counter()
    subprocess.run(["cargo", *arguments, "--quiet"], cwd=PROJECT, env=environment, check=True)
    return time.perf_counter() - started


def in_turns(rounds: int, *contestants: Callable[[], float]) -> list[float]:
    """Each contestant's median, after one round that warms the caches."""
    results = [[contestant() for contestant in contestants] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*results[1:])]


def check_seconds(name: str, source: str) -> float:
    (PROJECT / "src" / "bin" / f"{name}.rs").write_text(source)
    return cargo("check", "--bin", name)


(PROJECT / "src" / "bin").mkdir(parents=True, exist_ok=True)
(PROJECT / "Cargo.toml").write_text(MANIFEST)
shutil.copy(ROOT / "Cargo.lock", PROJECT)
derive = '#[derive(dynasharp::DynamoEntity)] #[dynamo(partition_key = "E@#{field_0}", sort_key = "{field_1}")]'
ours, theirs = in_turns(
    7,
    partial(check_seconds, "entities", model(derive)),
    partial(check_seconds, "serde_model", model("#[derive(serde::Serialize, serde::Deserialize)]")),
)
print(f"cargo check of 100 entities: {ours:.2f} s, with serde's derives {theirs:.2f} s")

cargo("build", "--release", "--bin", "ours", "--bin", "sdk")
binaries = [TARGET / "release" / program for program in ["ours", "sdk"]]
first_calls = in_turns(1001, *(lambda binary=binary: float(subprocess.check_output(binary)) for binary in binaries))
for binary, micros in zip(binaries, first_calls):
    print(f"{binary.name}: first call {micros:.0f} µs, binary {binary.stat().st_size / 1e6:.2f} MB")
