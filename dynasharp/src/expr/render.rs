//! The one renderer. Every name and value goes through a placeholder.

use smallvec::SmallVec;

use super::{Arg, Clause, Comparator, RawPath, Test};
use crate::error::{Error, Result};
use crate::value::{Builtin, Codec, Encoder, Literal, Scalar, Value};

/// This also keeps an update under DynamoDB's 300 operators, each of which takes over 13 bytes.
pub(crate) const MAX_EXPRESSION: usize = 4096;
const MAX_OPERATORS: usize = 300;

/// Writes the text of one request's expressions, and gathers their placeholders.
pub(crate) struct Renderer<'a> {
    names: SmallVec<[&'a str; 12]>,
    values: SmallVec<[Substitute<'a>; 12]>,
}

/// What a `:` placeholder stands for.
#[derive(Clone, Copy)]
pub(crate) enum Substitute<'a> {
    Literal(&'a Literal),
    Value(&'a Value),
    Type(crate::value::AttributeType),
}

/// How tightly an operator binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Not,
}

/// Writes `before`, which ends with the sigil, and the number.
#[inline(always)]
pub(crate) fn placeholder(before: &str, number: usize, out: &mut Vec<u8>) {
    #[inline(never)]
    fn long(number: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    }
    out.extend_from_slice(before.as_bytes());
    if number < 10 { out.push(b'0' + number as u8) } else { long(number, out) }
}

impl<'a> Renderer<'a> {
    #[inline]
    pub(crate) fn new() -> Self {
        Self { names: SmallVec::new(), values: SmallVec::new() }
    }

    fn name(&mut self, name: &'a str, out: &mut Vec<u8>) -> Result<()> {
        let number = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        placeholder("#", number, out);
        if number > MAX_EXPRESSION { Err(too_long("an expression")) } else { Ok(()) }
    }

    #[inline]
    fn path(&mut self, path: &'a RawPath, out: &mut Vec<u8>) -> Result<()> {
        self.name(path.attribute(), out)?;
        for step in path.rest() {
            match step.place() {
                Ok(name) => {
                    out.push(b'.');
                    self.name(name, out)?;
                }
                Err(index) => {
                    placeholder("[", index, out);
                    out.push(b']');
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, value: Substitute<'a>, out: &mut Vec<u8>) -> Result<()> {
        placeholder(":", self.values.len(), out);
        self.values.push(value);
        Ok(())
    }

    fn arg(&mut self, arg: &'a Arg, out: &mut Vec<u8>) -> Result<()> {
        match arg {
            Arg::Path(path) => self.path(path, out),
            Arg::Size(path) => self.call("size(", out, |this, out| this.path(path, out)),
            Arg::Literal(literal) => self.value(Substitute::Literal(literal), out),
            Arg::Absent => Err(Error::request("an operand has no value")),
        }
    }

    #[inline(always)]
    fn call(
        &mut self,
        opening: &str,
        out: &mut Vec<u8>,
        arguments: impl FnOnce(&mut Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        out.extend_from_slice(opening.as_bytes());
        arguments(self, out)?;
        out.push(b')');
        Ok(())
    }

    #[inline(always)]
    fn infix(&mut self, a: &'a Arg, operator: &str, b: &'a Arg, out: &mut Vec<u8>) -> Result<()> {
        self.arg(a, out)?;
        out.extend_from_slice(operator.as_bytes());
        self.arg(b, out)
    }

    #[inline(always)]
    fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        out: &mut Vec<u8>,
        mut write: impl FnMut(&mut Self, T, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        for (position, item) in items.into_iter().enumerate() {
            if position > 0 {
                out.extend_from_slice(separator.as_bytes());
            }
            write(self, item, out)?;
        }
        Ok(())
    }

    fn test(&mut self, test: &'a Test, context: Binding, out: &mut Vec<u8>) -> Result<()> {
        match test {
            Test::Compare(a, comparator, b) => {
                let operator = match comparator {
                    Comparator::Eq => " = ",
                    Comparator::Ne => " <> ",
                    Comparator::Lt => " < ",
                    Comparator::Le => " <= ",
                    Comparator::Gt => " > ",
                    Comparator::Ge => " >= ",
                };
                self.infix(a, operator, b, out)
            }
            Test::Between(arg, low, high) => {
                self.infix(arg, " BETWEEN ", low, out)?;
                out.extend_from_slice(b" AND ");
                self.arg(high, out)
            }
            Test::In(arg, values) => {
                self.arg(arg, out)?;
                let values = values.iter().map(Substitute::Value);
                self.call(" IN (", out, |this, out| this.separated(values, ", ", out, Self::value))
            }
            Test::BeginsWith(arg, prefix) => {
                self.function("begins_with(", arg, Substitute::Literal(prefix), out)
            }
            Test::Contains(arg, part) => {
                self.function("contains(", arg, Substitute::Literal(part), out)
            }
            Test::Is(arg, tag) => {
                self.function("attribute_type(", arg, Substitute::Type(*tag), out)
            }
            Test::Exists(arg, true) => {
                self.call("attribute_exists(", out, |this, out| this.arg(arg, out))
            }
            Test::Exists(arg, false) => {
                self.call("attribute_not_exists(", out, |this, out| this.arg(arg, out))
            }
            Test::All(_) if context > Binding::And => self.grouped(test, out),
            Test::Any(_) if context > Binding::Or => self.grouped(test, out),
            Test::All(tests) => self.separated(tests, " AND ", out, |this, test, out| {
                this.test(test, Binding::And, out)
            }),
            Test::Any(tests) => self
                .separated(tests, " OR ", out, |this, test, out| this.test(test, Binding::Or, out)),
            Test::Not(test) => {
                out.extend_from_slice(b"NOT ");
                self.test(test, Binding::Not, out)
            }
            Test::Always(constant) => {
                // The grammar has no constants, so say it of an arbitrary attribute.
                self.call("(attribute_exists(", out, |this, out| this.name("_", out))?;
                let rest = if *constant {
                    " OR attribute_not_exists("
                } else {
                    " AND attribute_not_exists("
                };
                self.call(rest, out, |this, out| this.name("_", out))?;
                out.push(b')');
                Ok(())
            }
            Test::ByValue(test) => self.test(&test.spelled, context, out),
            Test::Invalid(error) => Err(error.clone()),
        }
    }

    fn grouped(&mut self, test: &'a Test, out: &mut Vec<u8>) -> Result<()> {
        self.call("(", out, |this, out| this.test(test, Binding::Or, out))
    }

    fn function(
        &mut self,
        opening: &str,
        arg: &'a Arg,
        second: Substitute<'a>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.call(opening, out, |this, out| {
            this.arg(arg, out)?;
            out.extend_from_slice(b", ");
            this.value(second, out)
        })
    }

    /// The tests joined by AND, as bare expression text.
    pub(crate) fn conjunction(&mut self, tests: &[&'a Test], out: &mut Vec<u8>) -> Result<()> {
        let tests = || tests.iter().copied().filter(|test| test.constant() != Some(true));
        let context = if tests().nth(1).is_some() { Binding::And } else { Binding::Or };
        self.separated(tests(), " AND ", out, |this, test, out| this.test(test, context, out))
    }

    pub(crate) fn projection(&mut self, names: &[&'a str], out: &mut Vec<u8>) -> Result<()> {
        self.separated(names.iter().copied(), ", ", out, Self::name)
    }

    pub(crate) fn update(
        &mut self,
        clauses: &'a [(RawPath, Clause)],
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let used = clauses.iter().fold(0, |mask, (_, clause)| mask | 1 << clause.section());
        self.separated(crate::entity::bits(used), " ", out, |this, section, out| {
            out.extend_from_slice(Clause::KEYWORDS[section].as_bytes());
            let own = clauses.iter().filter(|(_, clause)| clause.section() == section);
            this.separated(own, ", ", out, |this, (path, clause), out| {
                this.clause(path, clause, out)
            })
        })
    }

    /// `path`, or `if_not_exists(path, default)`.
    fn or_default(&mut self, path: &'a RawPath, default: &'a Arg, out: &mut Vec<u8>) -> Result<()> {
        self.call("if_not_exists(", out, |this, out| {
            this.path(path, out)?;
            out.extend_from_slice(b", ");
            this.arg(default, out)
        })
    }

    fn clause(&mut self, path: &'a RawPath, clause: &'a Clause, out: &mut Vec<u8>) -> Result<()> {
        self.path(path, out)?;
        let mut pair =
            |source, default, operator: &str, literal, literal_first: bool, out: &mut Vec<u8>| {
                self.separated(
                    [literal_first, !literal_first],
                    operator,
                    out,
                    |this, is_literal, out| match is_literal {
                        true => this.arg(literal, out),
                        false => this.or_default(source, default, out),
                    },
                )
            };
        match clause {
            Clause::Remove => Ok(()),
            Clause::Add(arg) | Clause::Delete(arg) => {
                out.push(b' ');
                self.arg(arg, out)
            }
            Clause::Set(arg) => {
                out.extend_from_slice(b" = ");
                self.arg(arg, out)
            }
            Clause::SetIfAbsent(arg) => {
                out.extend_from_slice(b" = ");
                self.or_default(path, arg, out)
            }
            Clause::Splice { default, elements, in_front } => {
                out.extend_from_slice(b" = list_append(");
                pair(path, default, ", ", elements, *in_front, out)?;
                out.push(b')');
                Ok(())
            }
            Clause::Offset { source, default, amount, subtracts_source } => {
                out.extend_from_slice(b" = ");
                let operator = if *subtracts_source { " - " } else { " + " };
                pair(source, default, operator, amount, *subtracts_source, out)
            }
        }
    }

    /// What `#0`, `#1` and so on stand for.
    #[inline]
    pub(crate) fn names(&self) -> &[&'a str] {
        &self.names
    }

    /// What `:0`, `:1` and so on stand for.
    #[inline]
    pub(crate) fn values(&self) -> &[Substitute<'a>] {
        &self.values
    }
}

impl Substitute<'_> {
    #[inline]
    pub(crate) fn encode(self, out: &mut Encoder) -> Result<()> {
        match self {
            Self::Literal(literal) => literal.encode(out),
            Self::Value(value) => Builtin::encode(value, out),
            Self::Type(tag) => Scalar::Text(tag.as_str().into()).encode(out),
        }
    }
}

pub(crate) fn too_long(what: &str) -> Error {
    Error::request(format!("{what} is over DynamoDB's limit of 4,096 bytes"))
}

impl Test {
    /// The length of its text alone. One that cannot be rendered is longer than any.
    pub(crate) fn text_len(&self) -> usize {
        let mut text = Vec::new();
        Renderer::new().conjunction(&[self], &mut text).map_or(usize::MAX, |()| text.len())
    }

    /// Whether it leaves room in an expression for a key condition's placeholders, or other guards.
    pub(crate) fn fits_beside_others(&self) -> bool {
        !matches!(self, Self::All(_) | Self::Any(_) | Self::Not(_))
            || (self.operators() <= MAX_OPERATORS * 9 / 10
                && self.text_len() <= MAX_EXPRESSION * 3 / 4)
    }

    /// AWS documents this limit only for updates, but applies it to conditions too.
    pub(crate) fn check_operators(&self) -> Result<()> {
        match self.operators() {
            ..=MAX_OPERATORS => Ok(()),
            _ => Err(Error::request(
                "the condition is over DynamoDB's limit of 300 operators and functions",
            )),
        }
    }
}
