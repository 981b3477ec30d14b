//! One value, any spelling. DynamoDB compares what is stored, so a test on a form with several spellings
//! is decided here, on the value that a read gives. DynamoDB gets a narrower test for a write, and a
//! wider one for a filter. Both are exact on our own spelling, wherever a condition can tell that.

use std::borrow::Cow;
use std::sync::Arc;

use super::evaluate::{self, Subject};
use super::likeness::{could_equal, foreign};
use super::{Arg, Comparator, RawPath, Step, Test};
use crate::error::Error;
use crate::value::{
    AttributeType, Attributes, Class, Literal, Number, Shape, Speller, Spellings, Tagging, Value,
};

pub(crate) struct ByValue {
    /// The test for items in our spelling.
    pub(crate) spelled: Test,
    /// Whether its operands are stored otherwise each time.
    pub(crate) is_unsteady: bool,
    /// The test for comparable values.
    asked: Test,
    /// `None` for a test of the attribute itself, which takes no default.
    speller: Option<Speller>,
    surely: Test,
    possibly: Test,
}

impl ByValue {
    pub(super) fn holds(&self, item: &Attributes) -> bool {
        let at = |path: &RawPath| match self.speller {
            Some(speller) => path.read(item).map(|held| Cow::Owned(speller.comparable(&held))),
            None => path.find(item).map(Cow::Borrowed),
        };
        let shape = self
            .speller
            .filter(|speller| !is_time(speller))
            .map_or(Shape::ANY, |speller| (speller.shape)());
        self.asked.holds_for(item, Subject { at: &at, shape })
    }

    pub(super) fn each_attribute<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        self.asked.each_attribute(visit);
        self.spelled.each_attribute(visit);
    }
}

fn is_time(speller: &Speller) -> bool {
    matches!(speller.form.class, Class::Time(_))
}

/// Whether DynamoDB finds a member of this shape by its listed spellings alone.
pub(super) fn is_exact_member(shape: Shape) -> bool {
    match shape.plain() {
        Shape::Leaf(form) => {
            !matches!(form.spellings, Spellings::Many) || form.class == Class::Bytes
        }
        Shape::Enum { variants, tagging: Tagging::External, .. } => {
            variants.iter().all(|variant| variant.payload.is_none())
        }
        _ => false,
    }
}

/// Holds where a map on the path may have its entry under another spelling of the key.
pub(super) fn foreign_keys(path: &RawPath) -> Test {
    let foreign_key = |(depth, step): (usize, &Step)| {
        let (key, map) = (step.doubtful_key()?, path.ancestor(depth)?);
        let has =
            |map: &RawPath, name: &str| Test::exists(map.clone().then(Step::Name(name.into())));
        Some(Test::reading(map, false, |map| match (map.path(), key.spellings) {
            (Some(map), Spellings::Few(others)) => {
                Test::any(others(&key.text).iter().map(|other| has(map, other)))
            }
            (Some(map), _) => Test::exists(map.clone()).and(has(map, &key.text).negated()),
            (None, _) => Test::Always(false),
        }))
    };
    Test::any(path.steps().enumerate().filter_map(foreign_key))
}

impl Test {
    /// The same test, with each of its operands replaced.
    fn with_args(&self, arg: &dyn Fn(&Arg) -> Arg) -> Self {
        match self {
            Self::Compare(a, comparator, b) => Self::Compare(arg(a), *comparator, arg(b)),
            Self::Between(a, low, high) => Self::Between(arg(a), arg(low), arg(high)),
            Self::In(a, values) => Self::In(arg(a), values.clone()),
            Self::BeginsWith(a, prefix) => Self::BeginsWith(arg(a), prefix.clone()),
            Self::Contains(a, part) => Self::Contains(arg(a), part.clone()),
            Self::Exists(a, exists) => Self::Exists(arg(a), *exists),
            Self::Is(a, tag) => Self::Is(arg(a), *tag),
            Self::All(tests) => return Self::all(tests.iter().map(|test| test.with_args(arg))),
            Self::Any(tests) => return Self::any(tests.iter().map(|test| test.with_args(arg))),
            other => other.clone(),
        }
        .folded()
    }

    /// The one or two paths of a predicate.
    fn paths(&self) -> [Option<&RawPath>; 2] {
        match self {
            Self::All(tests) | Self::Any(tests) => tests[0].paths(),
            _ => self.args().map(|arg| arg?.path()),
        }
    }

    /// A predicate as DynamoDB must be asked it of our spelling: under aliases too, and with `defaults`
    /// where attributes are missing.
    fn spelled(&self, defaults: bool) -> Self {
        let [Some(path), other] = self.paths() else { return self.clone() };
        let on = |found: &Arg, beside: Option<&Arg>| {
            self.with_args(&|arg| match (arg, found) {
                (Arg::Size(_), Arg::Path(path)) => Arg::Size(Box::new(path.clone())),
                (Arg::Size(_), Arg::Literal(held)) => evaluate::size(&held.value())
                    .map_or(Arg::Absent, |size| Arg::number(Number::from(size as u64))),
                (Arg::Path(own), _) if other.is_some_and(|other| std::ptr::eq(own, other)) => {
                    beside.unwrap_or(arg).clone()
                }
                (Arg::Path(_) | Arg::Size(_), _) => found.clone(),
                _ => arg.clone(),
            })
        };
        Self::reading(path.clone(), defaults, |found| match other {
            Some(other) => {
                Self::reading(other.clone(), defaults, |beside| on(&found, Some(&beside)))
            }
            None => on(&found, None),
        })
    }

    /// A predicate on an attribute itself, under whichever name it is stored.
    pub(super) fn on_attribute(self) -> Self {
        let (spelled, doubt) = (self.spelled(false), self.foreign_keys());
        Self::in_doubt(self, None, spelled, doubt.clone(), doubt)
    }

    /// A predicate on the value that a read gives. Its operands are in our spelling, but for times that
    /// this would round.
    #[inline]
    pub(crate) fn on_value(self, speller: Speller) -> Self {
        match &self {
            // Most are as simple as this.
            Self::Compare(Arg::Path(path), _, Arg::Literal(_))
                if speller.form.has_one_spelling() && path.means_itself() =>
            {
                self.folded()
            }
            _ => self.on_any_value(speller, None),
        }
    }

    /// `member` is the codec of what `contains` looks for.
    pub(super) fn on_any_value(self, speller: Speller, member: Option<Speller>) -> Self {
        if let Self::Compare(a, Comparator::Ne, b) = &self
            && !speller.form.has_one_spelling()
        {
            return Self::Compare(a.clone(), Comparator::Eq, b.clone())
                .on_any_value(speller, None)
                .negated();
        }
        let (shape, keys) = ((speller.shape)().plain(), self.foreign_keys());
        let mut spelled = self.for_our_spelling(&speller, member).spelled(true);
        if let (Shape::Set(_), [Some(Arg::Size(path)), _]) = (shape, self.args()) {
            // An empty set's stored form is NULL, whose size DynamoDB does not know to be 0.
            let if_empty = self.with_args(&|arg| {
                if arg.path().is_some() { Arg::number(Number::ZERO) } else { arg.clone() }
            });
            spelled = Self::Is(Arg::Path((**path).clone()), AttributeType::Null)
                .spelled(true)
                .branch(if_empty, spelled);
        }
        let doubt = self.doubt(&speller, shape);
        // What is stored as an operand is equal to it, whatever other spellings there are.
        let is_match =
            matches!(self, Self::Compare(_, Comparator::Eq, _) | Self::In(..) | Self::Contains(..))
                && !matches!(self.args(), [Some(Arg::Size(_)), _]);
        let if_true = if is_match { keys.clone() } else { keys.clone().or(doubt.clone()) };
        let asked = if is_time(&speller) {
            self.with_literals(&|value| speller.comparable(value))
        } else {
            self
        };
        let mut test = Self::in_doubt(asked, Some(speller), spelled, if_true, keys.or(doubt));
        if let Self::ByValue(by_value) = &mut test
            && let Some(by_value) = Arc::get_mut(by_value)
            && let Err(error) = by_value.note_steadiness(member.unwrap_or(speller))
        {
            return Self::Invalid(error);
        }
        test
    }

    /// `if_true` and `if_false` hold wherever that answer of `spelled` may be wrong.
    fn in_doubt(
        asked: Self,
        speller: Option<Speller>,
        spelled: Self,
        if_true: Self,
        if_false: Self,
    ) -> Self {
        if if_false.constant() == Some(false) || matches!(spelled, Self::Invalid(_)) {
            return spelled;
        }
        let (surely, possibly) =
            (spelled.clone().and(if_true.negated()), spelled.clone().or(if_false));
        Self::ByValue(Arc::new(ByValue {
            spelled,
            is_unsteady: false,
            asked,
            speller,
            surely,
            possibly,
        }))
    }

    fn foreign_keys(&self) -> Self {
        Self::any(self.paths().into_iter().flatten().map(foreign_keys))
    }

    fn literals(&self) -> Vec<Cow<'_, Value>> {
        fn literal(arg: &Arg) -> Option<Cow<'_, Value>> {
            if let Arg::Literal(literal) = arg { Some(literal.value()) } else { None }
        }
        match self {
            Self::Compare(_, _, b) => literal(b).into_iter().collect(),
            Self::Between(_, low, high) => [low, high].into_iter().filter_map(literal).collect(),
            Self::In(_, values) => values.iter().map(Cow::Borrowed).collect(),
            Self::Contains(_, part) => vec![part.value()],
            _ => Vec::new(),
        }
    }

    fn with_literals(self, map: &dyn Fn(&Value) -> Value) -> Self {
        let arg = |arg: Arg| {
            if let Arg::Literal(literal) = &arg { Arg::literal(map(&literal.value())) } else { arg }
        };
        match self {
            Self::Compare(a, comparator, b) => Self::Compare(a, comparator, arg(b)),
            Self::Between(a, low, high) => Self::Between(a, arg(low), arg(high)),
            Self::In(a, values) => Self::among(a, values.iter().map(map).collect()),
            other => other,
        }
    }

    /// The predicate with its operands in every listed spelling, and times rounded as they are stored.
    fn for_our_spelling(&self, speller: &Speller, member: Option<Speller>) -> Self {
        use Comparator::*;
        let is_listed =
            matches!(speller.form.spellings, Spellings::Few(_)) && speller.form.marks.is_none();
        let is_rounded = |end: &Arg| {
            let rounds =
                |time: &Value| speller.comparable(time) != speller.comparable(&speller.ours(time));
            is_time(speller) && matches!(end, Arg::Literal(time) if rounds(&time.value()))
        };
        let test = match (self, member) {
            (Self::Contains(arg, part), Some(member)) => {
                let parts = member.form.listed_spellings(part.value().into_owned());
                return Self::any(
                    parts.into_iter().map(|part| Self::Contains(arg.clone(), Literal::from(part))),
                );
            }
            (Self::Compare(arg, Eq, Arg::Literal(_)) | Self::In(arg, _), _) if is_listed => {
                let listed =
                    |value: Cow<'_, Value>| speller.form.listed_spellings(value.into_owned());
                return Self::among(
                    arg.clone(),
                    self.literals().into_iter().flat_map(listed).collect(),
                );
            }
            (Self::Compare(arg, Lt, end), _) if is_rounded(end) => {
                Self::Compare(arg.clone(), Le, end.clone())
            }
            (Self::Compare(arg, Ge, end), _) if is_rounded(end) => {
                Self::Compare(arg.clone(), Gt, end.clone())
            }
            (Self::Between(arg, low, high), _) if is_rounded(low) => {
                let ends = [(Ge, low), (Le, high)]
                    .map(|(side, end)| Self::Compare(arg.clone(), side, end.clone()));
                return Self::all(ends.map(|test| test.for_our_spelling(speller, None)));
            }
            _ => self.clone(),
        };
        if is_time(speller) { test.with_literals(&|time| speller.ours(time)) } else { test }
    }

    /// Holds wherever another spelling of the value could change the predicate's answer.
    fn doubt(&self, speller: &Speller, shape: Shape) -> Self {
        let (literals, paths) = (self.literals(), self.paths());
        let stored = |test: &dyn Fn(&RawPath) -> Self| {
            let at = |path: &RawPath| {
                Self::reading(path.clone(), false, |found| {
                    found.path().map_or(Self::Always(false), test)
                })
            };
            Self::any(paths.into_iter().flatten().map(at))
        };
        let is_size = matches!(self.args(), [Some(Arg::Size(_)), _]);
        let is_equality =
            matches!(self, Self::Compare(_, Comparator::Eq, Arg::Literal(_)) | Self::In(..))
                && !is_size;
        let is_none =
            is_equality && speller.form.optional && literals.iter().all(|value| value.is_null());
        match (self, shape) {
            _ if is_none || speller.form.has_one_spelling() || matches!(self, Self::Any(_)) => {
                Self::Always(false)
            }
            (_, Shape::Converted { .. }) => Self::TRUE,
            // Where two members read as one, the stored size is too large.
            (_, Shape::Set(member)) if is_size => match member().plain() {
                member if member.has_one_spelling() => {
                    stored(&|set| Self::is(set.clone(), AttributeType::L))
                }
                _ => stored(&|set| Self::exists(set.clone())),
            },
            _ if is_size => Self::Always(false),
            // In a list, bytes can be a list of numbers.
            (Self::Contains(..), Shape::List(element)) if matches!(element().plain(), Shape::Leaf(form) if form.class == Class::Bytes) => {
                Self::TRUE
            }
            (Self::Contains(..), _) if is_exact_member(shape.of_element(0)) => Self::Always(false),
            (_, Shape::Leaf(form)) => stored(&|at| foreign(&form, at, &literals)),
            (_, Shape::Enum { .. }) if is_equality && is_exact_member(shape) => Self::Always(false),
            (_, _) if is_equality && let [Some(path), _] = paths => {
                let could_be = |value: &Cow<'_, Value>| {
                    Self::reading(path.clone(), true, |found| could_equal(shape, found, value))
                };
                Some(Self::any(literals.iter().map(could_be)))
                    .filter(Self::fits_beside_others)
                    .unwrap_or(Self::TRUE)
            }
            _ => Self::TRUE,
        }
    }

    /// Whether some part is decided here.
    pub(crate) fn is_by_value(&self) -> bool {
        match self {
            Self::All(tests) | Self::Any(tests) => tests.iter().any(Self::is_by_value),
            Self::Not(test) => test.is_by_value(),
            _ => matches!(self, Self::ByValue(_)),
        }
    }

    pub(crate) fn can_list_spellings(&self) -> bool {
        match self {
            Self::All(tests) | Self::Any(tests) => tests.iter().any(Self::can_list_spellings),
            Self::Not(test) => test.can_list_spellings(),
            _ => matches!(self, Self::In(..) | Self::Contains(..)),
        }
    }

    /// A test for DynamoDB that holds wherever this does if `wider`, and otherwise only where it does.
    pub(crate) fn for_server(&self, wider: bool) -> Self {
        match self {
            Self::All(tests) => Self::all(tests.iter().map(|test| test.for_server(wider))),
            Self::Any(tests) => Self::any(tests.iter().map(|test| test.for_server(wider))),
            Self::Not(test) => test.for_server(!wider).negated(),
            Self::ByValue(test) => if wider { &test.possibly } else { &test.surely }.clone(),
            exact => exact.clone(),
        }
    }
}

impl ByValue {
    /// A converter whose output differs each time leaves only its type's own equality to compare by.
    fn note_steadiness(&mut self, operand: Speller) -> crate::Result<()> {
        let shape = (operand.shape)();
        let is_plain = matches!(shape.plain(), Shape::Leaf(_))
            || matches!(self.asked.args(), [Some(Arg::Size(_)), _]);
        for value in self.asked.literals().iter().filter(|_| !is_plain).take(8) {
            let again = operand.ours(value);
            self.is_unsteady |= !Shape::ANY.same(&again, value);
            if let [Some(path), _] = self.asked.paths()
                && !shape.same(&again, value)
                && !shape.same(&again, &operand.ours(value))
            {
                let message = "the field's converter stores other bytes each time, so comparing it needs `PartialEq` on its type";
                return Err(path.blame(Error::request(message)));
            }
        }
        Ok(())
    }
}
