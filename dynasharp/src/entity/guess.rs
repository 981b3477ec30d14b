//! Guesses an item's entity, so that one pass can both decode the item and check the guess.

use super::{EntityMeta, SetMember};
use crate::key::Template;
use crate::value::{Decoder, TextFinder};

pub(super) struct Guesser {
    /// The member that the last item was.
    last: Option<usize>,
    /// Whether the one before it was too.
    in_a_run: bool,
    /// It takes longer to make than it saves on one item, so it waits for a second.
    tell: Option<Option<Box<Tell>>>,
}

/// An attribute whose text alone tells a set's members apart.
struct Tell {
    finder: TextFinder,
    /// `None` for the discriminator.
    template: Option<KeyOf>,
}

type KeyOf = fn(&EntityMeta) -> Option<&'static Template>;

impl Tell {
    fn of(members: &[SetMember]) -> Option<Self> {
        let entities = || members.iter().map(|member| member.entity);
        let first = members[0].entity;
        if let Some((name, _)) = first.discriminator
            && entities().all(|entity| entity.discriminator.is_some())
        {
            return Some(Self { finder: TextFinder::new(name), template: None });
        }
        let differs = |template: KeyOf| {
            let templates = || entities().map(template);
            templates().enumerate().all(|(at, a)| {
                templates().take(at).all(|b| a.zip(b).is_some_and(|(a, b)| !a.can_equal(b)))
            })
        };
        let keys: [(_, KeyOf); 2] = [
            (first.sort, |entity| entity.sort?.template()),
            (Some(first.partition), |entity| entity.partition.template()),
        ];
        let (key, template) = keys.into_iter().find(|(_, template)| differs(*template))?;
        Some(Self { finder: TextFinder::new(key?.name), template: Some(template) })
    }

    fn fits(&self, entity: &EntityMeta, text: &str) -> bool {
        match self.template {
            Some(template) => template(entity).is_some_and(|template| template.has_shape(text)),
            None => entity.discriminator.is_some_and(|(_, own)| own == text),
        }
    }
}

impl Guesser {
    #[inline]
    pub(super) fn new(members: &[SetMember]) -> Self {
        let in_a_run = members.len() == 1;
        Self { last: in_a_run.then_some(0), in_a_run, tell: None }
    }

    #[inline(always)]
    pub(super) fn guess(&mut self, members: &[SetMember], item: &Decoder<'_>) -> Option<usize> {
        if members.len() > 1
            && (self.last.is_some() || self.tell.is_some())
            && let Some(tell) = self.tell.get_or_insert_with(|| Tell::of(members).map(Box::new))
            && let Some(text) = item.glimpse(&tell.finder)
        {
            return members.iter().position(|member| tell.fits(member.entity, text));
        }
        self.last.filter(|_| self.in_a_run)
    }

    /// Notes what an item was, after no guess or a wrong one.
    pub(super) fn learn(&mut self, member: Option<usize>) {
        self.in_a_run = std::mem::replace(&mut self.last, member) == member;
    }
}
