//! `transact_get`.

use super::capacity::Meters;
use super::request::{Settings, settings_methods};
use super::write::check_steps;
use super::{Client, Get, Table};
use crate::debug::opaque_debug;
use crate::entity::Readable;
use crate::error::{Error, ErrorKind, Result};
use crate::key::PrimaryKey;
use crate::observe::Subject;
use crate::transport::Effect;
use crate::value::Decoder;
use crate::wire::{self, Body, Operation};

impl Client {
    /// Reads up to 100 items, of any tables and entities, as of one moment.
    ///
    /// It takes a tuple or a `Vec` of [`get`](Table::get) commands, which may nest, and gives
    /// their results in the same shape.
    pub fn transact_get<G: Gets>(&self, gets: G) -> TransactGet<G> {
        TransactGet { client: self.clone(), gets, settings: Settings::default() }
    }
}

#[doc(hidden)]
pub struct Lookups<'a>(Vec<(&'a Table, &'a PrimaryKey, Body)>, Meters);

/// The place of each item in the reply, or `None` where there is none.
#[doc(hidden)]
pub struct Replies<'a> {
    items: std::vec::IntoIter<Option<Decoder<'a>>>,
    found: usize,
}

/// A `get` command, or a tuple or `Vec` of such.
#[diagnostic::on_unimplemented(
    message = "`transact_get` takes `get` commands by key, in a tuple or a `Vec`",
    note = "to read by a unique value too, use `transact`"
)]
pub trait Gets {
    /// The results, in the same shape.
    type Output;

    #[doc(hidden)]
    fn list<'a>(&'a self, lookups: &mut Lookups<'a>) -> Result<()>;

    #[doc(hidden)]
    fn read(&self, replies: &mut Replies<'_>) -> Result<Self::Output>;
}

#[diagnostic::do_not_recommend]
impl<T: Readable> Gets for Get<T> {
    type Output = Option<T>;

    fn list<'a>(&'a self, lookups: &mut Lookups<'a>) -> Result<()> {
        lookups.1.adopt(&self.settings.meters, &self.table);
        lookups.0.push((&self.table, &self.way()?.key, self.body(false)?));
        Ok(())
    }

    fn read(&self, replies: &mut Replies<'_>) -> Result<Option<T>> {
        let reply = replies
            .items
            .next()
            .ok_or_else(|| Error::new(ErrorKind::Unavailable, "the reply lacks an answer"))?;
        let item = reply.map_or(Ok(None), |mut item| Get::read(self, &mut item))?;
        replies.found += usize::from(item.is_some());
        Ok(item)
    }
}

impl<G: Gets> Gets for Vec<G> {
    type Output = Vec<G::Output>;

    fn list<'a>(&'a self, lookups: &mut Lookups<'a>) -> Result<()> {
        self.iter().try_for_each(|get| get.list(lookups))
    }

    fn read(&self, replies: &mut Replies<'_>) -> Result<Self::Output> {
        self.iter().map(|get| get.read(replies)).collect()
    }
}

macro_rules! tuples {
    ($(($($get:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($get: Gets),*> Gets for ($($get,)*) {
            type Output = ($($get::Output,)*);

            fn list<'a>(&'a self, lookups: &mut Lookups<'a>) -> Result<()> {
                $(self.$index.list(lookups)?;)*
                Ok(())
            }

            fn read(&self, replies: &mut Replies<'_>) -> Result<Self::Output> {
                Ok(($(self.$index.read(replies)?,)*))
            }
        }
    )*};
}

tuples! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// A read of several items as of one moment.
#[must_use = "a command does nothing until it is sent"]
#[derive(Clone)]
pub struct TransactGet<G> {
    client: Client,
    gets: G,
    settings: Settings,
}

opaque_debug! {
    [G] TransactGet<G>;
    ['a] Lookups<'a>;
    ['a] Replies<'a>;
}

impl<G: Gets> TransactGet<G> {
    settings_methods!();

    /// Each get's table, the body, and the settings with the gets' own meters.
    fn body(&self) -> Result<(Vec<Table>, Body, Settings)> {
        let mut lookups = Lookups(Vec::new(), self.settings.meters.clone());
        self.gets.list(&mut lookups)?;
        check_steps(&self.client, &lookups.0, |(table, key, _)| (table, key))?;
        let body = wire::get::transaction(lookups.0.iter().map(|(.., get)| get));
        Ok((
            lookups.0.iter().map(|(table, ..)| Table::clone(table)).collect(),
            body,
            Settings { meters: lookups.1, ..self.settings.clone() },
        ))
    }

    /// The body of the request that [`send`](Self::send) would make.
    ///
    /// # Errors
    ///
    /// If the command is not valid.
    pub fn to_request_json(&self) -> Result<String> {
        self.body().map(|(_, body, settings)| settings.show(&self.client, body))
    }

    /// Sends the command.
    ///
    /// # Errors
    ///
    /// [`InvalidRequest`](ErrorKind::InvalidRequest) for over 100 keys or a repeated one, and
    /// [`Decode`](ErrorKind::Decode) if an item does not fit.
    pub async fn send(mut self) -> Result<G::Output> {
        let command = self.settings.begin_on(&self.client, Subject::of("transact_get", &[]));
        command.end_with(self.run().await, |(_, found)| *found).map(|(output, _)| output)
    }

    /// The results, and how many items they hold.
    async fn run(self) -> Result<(G::Output, usize)> {
        let (tables, body, settings) = self.body()?;
        let names = || tables.iter().map(Table::name);
        settings.watch.iter().for_each(|watch| watch.note_tables(names()));
        let answer = match tables.first() {
            Some(table) => Some(
                settings.start().call(table, Operation::TransactGetItems, body, Effect::Read).await,
            ),
            None => None,
        };
        let answer = answer.transpose().map_err(|error| error.among_tables(names()))?;
        let items =
            answer.as_ref().map(|answer| wire::get::transaction_reply(&answer.body)).transpose()?;
        let mut replies = Replies { items: items.unwrap_or_default().into_iter(), found: 0 };
        Ok((self.gets.read(&mut replies)?, replies.found))
    }
}
