//! What a few items would do if every operation took effect at one instant.

use dynasharp::ErrorKind;

pub const SLOTS: usize = 4;

/// One state of an item. No two writes have one `writer`, so it names the state as a version should.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub value: u8,
    pub writer: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Get,
    Create(u8),
    Put(u8),
    Delete,
    Set(u8),
    SetIfBelow(u8),
    Add(u8),
    Subtract(u8),
    Upsert(u8),
    /// Changes a field of an index key, which takes a read.
    Relabel(u8),
    Modify,
    Expire,
    Check,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub slot: usize,
    pub action: Action,
    /// The state whose version the step expects: that of a writer, or no item.
    pub expects: Option<Option<u32>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With each step's item afterwards, if the caller was given them.
    Applied(Option<Vec<Option<Cell>>>),
    Refused(usize, ErrorKind),
    /// It takes effect once, or never.
    Unknown,
}

#[derive(Clone, Debug)]
pub enum Event {
    Call {
        writer: u32,
        steps: Vec<Step>,
        outcome: Outcome,
    },
    /// Nothing is seen after this, so what comes later never happened.
    End,
}

pub fn scramble(value: u8) -> u8 {
    value.wrapping_mul(5).wrapping_add(1)
}

impl Step {
    fn apply(self, item: Option<Cell>, writer: u32) -> Result<Option<Cell>, ErrorKind> {
        use Action::*;
        let needs_item = match self.action {
            Get | Create(_) | Put(_) | Upsert(_) => false,
            Delete => self.expects.flatten().is_some(),
            _ => true,
        };
        if needs_item && item.is_none() {
            return Err(ErrorKind::NotFound);
        }
        if self.expects.is_some_and(|expected| expected != item.map(|cell| cell.writer)) {
            return Err(ErrorKind::VersionConflict);
        }
        let old = item.map_or(0, |cell| cell.value);
        let value = match self.action {
            Get | Check => return Ok(item),
            Delete | Expire => return Ok(None),
            Create(_) if item.is_some() => return Err(ErrorKind::AlreadyExists),
            SetIfBelow(limit) if old >= limit => return Err(ErrorKind::ConditionFailed),
            Create(value) | Put(value) | Set(value) | SetIfBelow(value) => value,
            Add(amount) | Upsert(amount) => old.checked_add(amount).ok_or(ErrorKind::OutOfRange)?,
            Subtract(amount) => old.checked_sub(amount).ok_or(ErrorKind::OutOfRange)?,
            Relabel(_) => old,
            Modify => scramble(old),
        };
        Ok(Some(Cell { value, writer }))
    }
}

#[derive(Clone)]
pub struct Items;

impl porcupine_rs::Model for Items {
    /// `None` after the end.
    type State = Option<[Option<Cell>; SLOTS]>;
    type Op = Event;
    type Metadata = ();

    fn init() -> Self::State {
        Some([None; SLOTS])
    }

    fn step(state: &Self::State, event: &Event) -> (bool, Self::State) {
        let (Some(mut items), Event::Call { writer, steps, outcome }) = (*state, event) else {
            return (true, None);
        };
        let result = |step: &Step| step.apply(items[step.slot], *writer);
        if let Outcome::Refused(step, kind) = outcome {
            return (result(&steps[*step]) == Err(*kind), *state);
        }
        let Ok(after) = steps.iter().map(result).collect::<Result<Vec<_>, _>>() else {
            return (false, *state);
        };
        steps.iter().zip(&after).for_each(|(step, item)| items[step.slot] = *item);
        (!matches!(outcome, Outcome::Applied(Some(seen)) if *seen != after), Some(items))
    }
}
