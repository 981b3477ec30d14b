//! What ties a cursor to its read: a hash of what the caller asked for, whatever requests that
//! takes. Users hold cursors, so this form is frozen; docs/stored-format.md defines it.

use std::ops::Bound;

use sha2::{Digest, Sha256};

use super::lane::{Lane, key_attributes};
use super::lanes::Lanes;
use super::options::{Options, Source};
use super::select::Selection;
use crate::entity::EntityMeta;
use crate::error::Result;
use crate::expr::{Arg, Comparator, RawPath, Test};
use crate::key::SortTest;
use crate::value::{AttributeType, Scalar, Value, dynamic};

pub(super) type Fingerprint = [u8; 16];

/// Words, each after its length, so that no two sequences give the same bytes.
#[derive(Default)]
struct Words(Sha256);

impl Words {
    fn word(&mut self, word: &str) {
        self.0.update((word.len() as u64).to_be_bytes());
        self.0.update(word);
    }

    fn number(&mut self, number: usize) {
        self.word(itoa::Buffer::new().format(number));
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let mut items = items.into_iter();
        self.number(items.len());
        items.try_for_each(|item| write(self, item))
    }

    fn scalar(&mut self, scalar: &Scalar<'_>) -> Result<()> {
        match scalar {
            Scalar::Absent => self.word(""),
            Scalar::Time(moment, _) => self.word(&moment.ticks(1_000_000_000).to_string()),
            other => self.word(&other.borrowed().into_text()?),
        }
        Ok(())
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        self.word(AttributeType::of(value).map_or("", AttributeType::as_str));
        match value {
            Value::M(map) => self.list(dynamic::sorted(map), |words, (name, value)| {
                words.word(name);
                words.value(value)
            }),
            Value::L(list) => self.list(list, Self::value),
            Value::Ss(_) | Value::Ns(_) | Value::Bs(_) => {
                let mut members = dynamic::members(value).into_owned();
                members.sort_by_cached_key(dynamic::identity);
                self.list(&members, Self::value)
            }
            _ => {
                self.word(&dynamic::identity(value).map(|(_, text)| text).unwrap_or_default());
                Ok(())
            }
        }
    }

    fn path(&mut self, kind: &str, path: &RawPath) {
        self.word(kind);
        self.number(path.depth());
        for step in path.steps() {
            self.word(&step.place().map_or_else(|at| format!("[{at}"), |name| format!(".{name}")));
        }
    }

    fn operation(&mut self, name: &str, args: &[&Arg]) -> Result<()> {
        self.word(name);
        for arg in args {
            match arg {
                Arg::Path(path) => self.path("path", path),
                Arg::Size(path) => self.path("size", path),
                Arg::Literal(literal) => self.value(&literal.value())?,
                Arg::Absent => self.word("absent"),
            }
        }
        Ok(())
    }

    fn test(&mut self, test: &Test) -> Result<()> {
        match test {
            Test::Always(constant) => self.operation(if *constant { "true" } else { "false" }, &[]),
            Test::Compare(a, comparator, b) => {
                let name = match comparator {
                    Comparator::Eq => "eq",
                    Comparator::Ne => "ne",
                    Comparator::Lt => "lt",
                    Comparator::Le => "le",
                    Comparator::Gt => "gt",
                    Comparator::Ge => "ge",
                };
                self.operation(name, &[a, b])
            }
            Test::Between(arg, low, high) => self.operation("between", &[arg, low, high]),
            Test::In(arg, values) => {
                self.operation("in", &[arg]).and(self.list(values, Self::value))
            }
            Test::BeginsWith(arg, prefix) => {
                self.operation("begins", &[arg]).and(self.value(&prefix.value()))
            }
            Test::Contains(arg, part) => {
                self.operation("contains", &[arg]).and(self.value(&part.value()))
            }
            Test::Exists(arg, true) => self.operation("exists", &[arg]),
            Test::Exists(arg, false) => self.operation("missing", &[arg]),
            Test::Is(arg, tag) => self.operation("type", &[arg]).map(|()| self.word(tag.as_str())),
            Test::All(tests) => self.operation("and", &[]).and(self.list(tests, Self::test)),
            Test::Any(tests) => self.operation("or", &[]).and(self.list(tests, Self::test)),
            Test::Not(test) => self.operation("not", &[]).and(self.test(test)),
            Test::ByValue(test) if test.is_unsteady => self.operation("unsteady", &[]),
            Test::ByValue(test) => self.test(&test.spelled),
            Test::Invalid(error) => Err(error.clone()),
        }
    }

    fn bound(&mut self, bound: &Bound<Scalar<'_>>) -> Result<()> {
        match bound {
            Bound::Unbounded => self.operation("open", &[]),
            Bound::Included(end) => self.operation("included", &[]).and(self.scalar(end)),
            Bound::Excluded(end) => self.operation("excluded", &[]).and(self.scalar(end)),
        }
    }

    fn finish(self) -> Fingerprint {
        let hash = self.0.finalize();
        std::array::from_fn(|at| hash[at])
    }
}

/// The fingerprints of a lane's partition, and of what it selects there.
pub(super) fn of_lane(
    entity: &'static EntityMeta,
    lane: &Lane,
    selection: &Selection,
) -> Result<[Fingerprint; 2]> {
    let (partition, sort) = key_attributes(entity, selection.index);
    let [mut whole, mut part] = [Words::default(), Words::default()];
    lane.key_test.conjuncts().iter().take(partition.len()).try_for_each(|test| whole.test(test))?;

    part.word(
        &sort
            .first()
            .and_then(|key| key.template())
            .map(|key| key.leading_literal().0)
            .unwrap_or_default(),
    );
    part.list(&selection.values[selection.partition_values..], Words::scalar)?;
    match selection.test.as_deref() {
        None => part.word("all"),
        Some(SortTest::BeginsWith(prefix)) => {
            part.operation("begins", &[]).and(part.scalar(prefix))?
        }
        Some(SortTest::Within(low, high)) => part.bound(low).and(part.bound(high))?,
    }
    Ok([whole.finish(), part.finish()])
}

impl Options {
    pub(super) fn fingerprint(&self, read: &Lanes) -> Result<Fingerprint> {
        let mut words = Words::default();
        words.word(self.table.name());
        words.word(self.index()?.map_or("", |index| index.name));
        words.word(if self.descending { "descending" } else { "ascending" });
        words.test(&self.filter)?;
        match self.source.as_ref().map_err(Clone::clone)? {
            Source::Scan { segments, total, .. } => {
                words.word("scan");
                for number in [segments.start, segments.end, *total] {
                    words.number(number as usize);
                }
            }
            Source::Query(selections) => {
                words.word(if self.is_open { "set" } else { "query" });
                words.list(read.lanes.iter().zip(selections), |words, (lane, selection)| {
                    of_lane(read.entity, lane, selection).map(|lane| words.0.update(lane.concat()))
                })?;
            }
        }
        Ok(words.finish())
    }
}
