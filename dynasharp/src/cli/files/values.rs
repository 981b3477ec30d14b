//! The JSON values that follow each other in a file, each with its line.

use std::cell::Cell;
use std::io::{self, BufReader, Read};
use std::rc::Rc;

use serde_json::value::RawValue;

/// One value is held in memory, and a scan's output or a model is one value.
const MAX_VALUE: usize = 1 << 30;

pub(super) struct Value {
    pub(super) json: Box<RawValue>,
    pub(super) line: usize,
}

#[derive(Default)]
struct Position {
    line_breaks: Cell<usize>,
    /// The line on which the current value starts, and its length so far.
    value: Cell<Option<(usize, usize)>>,
}

/// serde_json takes one byte at a time, so this knows how far it has come.
struct Counted<R>(io::Bytes<BufReader<R>>, Rc<Position>);

impl<R: Read> Read for Counted<R> {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let (Some(slot), Position { line_breaks, value }) = (out.first_mut(), &*self.1) else {
            return Ok(0);
        };
        let Some(byte) = self.0.next().transpose()? else { return Ok(0) };
        *slot = byte;
        match value.get() {
            Some((_, MAX_VALUE)) => {
                return Err(io::Error::other(
                    "one value is over 1 GB; give the items as JSON lines",
                ));
            }
            Some((line, len)) => value.set(Some((line, len + 1))),
            None => value.set((!byte.is_ascii_whitespace()).then(|| (line_breaks.get() + 1, 1))),
        }
        line_breaks.update(|count| count + usize::from(byte == b'\n'));
        Ok(1)
    }
}

/// An error comes with the line on which its value starts.
pub(super) fn of(input: impl Read) -> impl Iterator<Item = Result<Value, (usize, String)>> {
    let position = Rc::<Position>::default();
    let input = Counted(BufReader::with_capacity(1 << 16, input).bytes(), position.clone());
    serde_json::Deserializer::from_reader(input).into_iter().map(move |json| {
        let line = position.value.take().map_or(position.line_breaks.get() + 1, |(line, _)| line);
        json.map(|json| Value { json, line }).map_err(|error| match error.is_io() {
            true => (line, io::Error::from(error).to_string()),
            false => (line, format!("this is not JSON: {error}")),
        })
    })
}
