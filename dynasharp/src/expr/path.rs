//! Document paths without their types.

use std::sync::Arc;

use smol_str::SmolStr;

use crate::error::{Error, Result};
use crate::value::{Attributes, FieldMeta, MAX_DEPTH, Spellings, Value};

/// The stored form of what an element reads as when it is NULL. `None` for untyped elements.
type Empty = Option<fn() -> Option<Value>>;

#[derive(Clone)]
pub(crate) enum Step {
    Field(&'static FieldMeta),
    /// One exact attribute, with no aliases or default.
    Name(SmolStr),
    Key(Arc<MapKey>),
    Index(usize, Empty),
    /// A map key that could not be encoded.
    Invalid(Error),
}

pub(crate) struct MapKey {
    pub(super) text: String,
    pub(super) empty: Empty,
    pub(super) spellings: Spellings,
    /// Our text for the key that a stored one reads as.
    pub(super) respell: fn(&str) -> Option<String>,
}

impl Step {
    #[inline]
    pub(crate) const fn name(name: &'static str) -> Self {
        Self::Name(SmolStr::new_static(name))
    }

    /// The attribute name or map key, or else the list index.
    #[inline]
    pub(crate) fn place(&self) -> Result<&str, usize> {
        match self {
            Self::Field(field) => Ok(field.name),
            Self::Name(name) => Ok(name),
            Self::Key(key) => Ok(&key.text),
            Self::Index(index, _) => Err(*index),
            Self::Invalid(_) => Ok(""),
        }
    }

    #[inline]
    pub(crate) fn aliases(&self) -> &'static [&'static str] {
        if let Self::Field(field) = self { field.aliases } else { &[] }
    }

    /// The stored form of what this place reads as when it holds nothing.
    pub(crate) fn missing(&self) -> Option<Value> {
        match self {
            Self::Field(field) => (field.missing)(),
            Self::Key(key) => key.empty?(),
            Self::Index(_, empty) => (*empty)?(),
            Self::Name(_) | Self::Invalid(_) => None,
        }
    }

    pub(crate) fn is_untyped(&self) -> bool {
        match self {
            Self::Key(key) => key.empty.is_none(),
            _ => matches!(self, Self::Name(_) | Self::Index(_, None)),
        }
    }

    /// Whether `None` here is NULL, and not an omitted attribute.
    pub(crate) fn is_element(&self) -> bool {
        matches!(self, Self::Key(..) | Self::Index(..))
    }

    fn within<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        match (self.place(), parent) {
            (Ok(name), Value::M(map)) => map.get(name),
            (Err(index), Value::L(list)) => list.get(index),
            _ => None,
        }
    }

    /// What a read makes of the `stored` value of this place.
    fn or_default(&self, stored: Option<&Value>) -> Option<Value> {
        match stored {
            Some(value) if value.is_null() => self.missing().or_else(|| Some(value.clone())),
            None if !self.is_element() => self.missing(),
            _ => stored.cloned(),
        }
    }

    /// The map key, unless it has one spelling.
    #[inline]
    pub(super) fn doubtful_key(&self) -> Option<&MapKey> {
        if let Self::Key(key) = self
            && !matches!(key.spellings, Spellings::One)
        {
            Some(key)
        } else {
            None
        }
    }

    /// The names under which a stored map holds this place, in the order in which a read tries them.
    pub(super) fn names_in<'a>(&self, map: &'a Attributes) -> impl Iterator<Item = &'a String> {
        let named = self.place().into_iter().chain(self.aliases().iter().copied());
        let respelled = self.doubtful_key().into_iter().flat_map(|key| {
            map.keys().filter(|name| {
                **name != key.text && (key.respell)(name).is_some_and(|ours| ours == key.text)
            })
        });
        named.filter_map(|name| Some(map.get_key_value(name)?.0)).chain(respelled)
    }

    fn find_in<'a>(&self, map: &'a Attributes) -> Option<&'a Value> {
        self.names_in(map).next().map(|name| &map[name])
    }

    fn read_in(&self, map: &Attributes) -> Option<Value> {
        self.or_default(self.find_in(map))
    }
}

/// What a read would find by following `steps` from `value`, with aliases and defaults.
pub(crate) fn descend(value: Value, steps: &[Step]) -> Option<Value> {
    steps.iter().try_fold(value, |parent, step| match &parent {
        Value::M(map) => step.read_in(map),
        _ => step.or_default(Some(step.within(&parent)?)),
    })
}

#[derive(Clone)]
pub struct RawPath {
    pub(crate) root: Step,
    /// Shared and thin, since paths are often copied and seldom have more than a root.
    below: Option<Arc<Vec<Step>>>,
}

impl RawPath {
    #[inline]
    pub(crate) const fn new(root: Step) -> Self {
        Self { root, below: None }
    }

    #[inline]
    pub(crate) fn named(name: &'static str) -> Self {
        Self::new(Step::name(name))
    }

    #[inline]
    pub(crate) fn field(field: &'static FieldMeta) -> Self {
        Self::new(Step::Field(field))
    }

    /// A top-level attribute whose name is not a constant.
    pub(crate) fn untyped(name: &str) -> Self {
        Self::new(Step::Name(name.into()))
    }

    /// The steps after the root.
    #[inline]
    pub(crate) fn rest(&self) -> &[Step] {
        self.below.as_ref().map_or(&[], |steps| steps)
    }

    pub(crate) fn then(mut self, step: Step) -> Self {
        Arc::make_mut(self.below.get_or_insert_default()).push(step);
        self
    }

    /// `step` below `parent`, or at the top of the item.
    pub(crate) fn below(parent: Option<&Self>, step: Step) -> Self {
        match parent {
            Some(parent) => parent.clone().then(step),
            None => Self::new(step),
        }
    }

    pub(crate) fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        std::iter::once(&self.root).chain(self.rest())
    }

    pub(crate) fn depth(&self) -> usize {
        1 + self.rest().len()
    }

    /// The name of the top-level attribute.
    #[inline]
    pub(crate) fn attribute(&self) -> &str {
        self.root.place().unwrap_or_default()
    }

    pub(crate) fn last(&self) -> &Step {
        self.rest().last().unwrap_or(&self.root)
    }

    /// The first `depth` steps, unless that is none.
    pub(crate) fn ancestor(&self, depth: usize) -> Option<Self> {
        let steps = self.rest()[..depth.checked_sub(1)?].iter().cloned();
        Some(steps.fold(Self::new(self.root.clone()), Self::then))
    }

    /// Whether one path is the other, or lies inside it.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.root.place() == other.root.place()
            && self.rest().iter().zip(other.rest()).all(|(a, b)| a.place() == b.place())
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.depth() == other.depth() && self.overlaps(other)
    }

    /// The value at exactly this path, as DynamoDB sees it.
    pub(crate) fn stored<'a>(&self, item: &'a Attributes) -> Option<&'a Value> {
        self.rest().iter().try_fold(item.get(self.attribute())?, |parent, step| step.within(parent))
    }

    /// The value under whichever names it has, with no defaults.
    pub(super) fn find<'a>(&self, item: &'a Attributes) -> Option<&'a Value> {
        self.rest().iter().try_fold(self.root.find_in(item)?, |parent, step| match parent {
            Value::M(map) => step.find_in(map),
            _ => step.within(parent),
        })
    }

    /// The value as a read would give it.
    pub(crate) fn read(&self, item: &Attributes) -> Option<Value> {
        descend(self.root.read_in(item)?, self.rest())
    }

    /// Whether it is a top-level field with no alias, as most paths are. Such a path is valid, and
    /// means just what it says.
    #[inline]
    pub(crate) fn is_simple(&self) -> bool {
        self.below.is_none() && matches!(self.root, Step::Field(field) if field.aliases.is_empty())
    }

    /// Whether it is simple, and reads as nothing where nothing is stored.
    #[inline]
    pub(super) fn means_itself(&self) -> bool {
        self.is_simple() && self.root.missing().is_none()
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_simple() { Ok(()) } else { self.check_steps() }
    }

    fn check_steps(&self) -> Result<()> {
        for step in self.steps() {
            if let Step::Invalid(error) = step {
                return Err(self.blame(error.clone()));
            }
            if step.place() == Ok("") {
                return Err(self.blame(Error::value("a map key or attribute name cannot be empty")));
            }
        }
        if self.depth() > MAX_DEPTH {
            return Err(
                Error::request("the path is deeper than 32 levels").in_field(self.attribute())
            );
        }
        Ok(())
    }

    /// Names this path in an error.
    pub(crate) fn blame(&self, error: Error) -> Error {
        self.steps().rev().fold(error, |error, step| match (step, step.place()) {
            (_, Err(index)) => error.in_element(index),
            (Step::Field(_) | Step::Name(_), Ok(name)) => error.in_field(name),
            _ => error.in_entry(),
        })
    }
}
