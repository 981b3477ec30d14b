//! Cursors, and their two text forms.

use base64_simd::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Generate, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use super::fingerprint::Fingerprint;
use crate::debug::opaque_debug;
use crate::error::{Error, ErrorKind, Result};
use crate::value::json::{self, Reader};
use crate::value::{Attributes, dynamic};

const FORMAT: u8 = 2;
/// Its fingerprint had no defined form, and so cannot be checked.
const FIRST_FORMAT: u8 = 1;
/// As the second, for a read that goes backwards.
const BACKWARD_FORMAT: u8 = 3;
const HEADER: usize = 1 + 16;
/// Room for a thousand partitions with the longest keys.
const MAX_BYTES: usize = 8 * 1024 * 1024;

#[derive(Clone, PartialEq)]
pub(super) enum Position {
    Start,
    After(Attributes),
    End,
}

/// Where a paged read goes on. It works only with the read that made it.
///
/// It holds key values, which may be secrets, so it becomes text only by your choice of
/// [`seal`](Self::seal) or [`to_plain`](Self::to_plain). Both texts are safe in a URL.
#[derive(Clone, PartialEq, Eq)]
pub struct Cursor(
    /// The format, the read's fingerprint, and a JSON array with a position for each lane.
    Vec<u8>,
);

/// The secret with which cursors are sealed. All servers that share cursors need the same one.
#[derive(Clone)]
pub struct CursorKey(XChaCha20Poly1305);

opaque_debug! {
    [] Cursor;
    [] CursorKey;
}

impl CursorKey {
    /// A key from 32 random bytes, which you keep as a secret.
    pub fn new(secret: [u8; 32]) -> Self {
        Self(XChaCha20Poly1305::new(&secret.into()))
    }

    /// A random key, for cursors that need not outlive the process.
    pub fn random() -> Self {
        Self::new(Generate::generate())
    }
}

fn invalid(reason: &'static str) -> Error {
    Error::new(ErrorKind::InvalidCursor, reason)
}

fn damaged() -> Error {
    invalid("the cursor is damaged")
}

pub(super) fn foreign_cursor() -> Error {
    invalid(
        "the cursor belongs to another read: the table, index, keys, filter or direction differ",
    )
}

fn decode_text(text: &str) -> Result<Vec<u8>> {
    if text.len() > 2 * MAX_BYTES {
        return Err(invalid("the cursor is over the limit of 16 MB"));
    }
    URL_SAFE_NO_PAD.decode_to_vec(text).map_err(|_| damaged())
}

impl Cursor {
    /// `None` if every lane has ended.
    pub(super) fn new(
        fingerprint: Fingerprint,
        is_backward: bool,
        positions: &[Position],
    ) -> Result<Option<Self>> {
        if positions.iter().all(|position| *position == Position::End) {
            return Ok(None);
        }
        let format = if is_backward { BACKWARD_FORMAT } else { FORMAT };
        let mut bytes = [&[format], &fingerprint[..], b"["].concat();
        for position in positions {
            match position {
                Position::Start => bytes.extend_from_slice(b"false"),
                Position::After(key) => dynamic::write_item(key, &mut bytes)?,
                Position::End => bytes.extend_from_slice(b"true"),
            }
            bytes.push(b',');
        }
        json::close(&mut bytes, b']');
        if bytes.len() > MAX_BYTES {
            return Err(Error::request(
                "the cursor would be over 8 MB; page through fewer partitions or segments",
            ));
        }
        Ok(Some(Self(bytes)))
    }

    pub(super) fn is_backward(&self) -> bool {
        self.0[0] == BACKWARD_FORMAT
    }

    fn parse(&self) -> Result<Vec<Position>> {
        let is_known = |_: &&[u8]| (FIRST_FORMAT..=BACKWARD_FORMAT).contains(&self.0[0]);
        let body = self.0.get(HEADER..).filter(is_known).ok_or_else(damaged)?;
        let mut positions = Vec::new();
        let parsed = Reader::from_bytes(body).and_then(|mut json| {
            json.array(|json| {
                positions.push(match json.peek() {
                    b'{' => Position::After(dynamic::read_item(json)?),
                    _ if json.bool()? => Position::End,
                    _ => Position::Start,
                });
                Ok(())
            })?;
            json.end()
        });
        parsed.map(|()| positions).map_err(|_| damaged())
    }

    pub(super) fn positions(&self, fingerprint: Fingerprint) -> Result<Vec<Position>> {
        if self.0[0] == FIRST_FORMAT || self.0[1..HEADER] == fingerprint {
            self.parse()
        } else {
            Err(foreign_cursor())
        }
    }

    fn checked(bytes: Vec<u8>) -> Result<Self> {
        let cursor = Self(bytes);
        cursor.parse().map(|_| cursor)
    }

    /// Text that nobody can read or alter without the key (XChaCha20-Poly1305).
    pub fn seal(&self, key: &CursorKey) -> String {
        let nonce = XNonce::generate();
        let sealed =
            key.0.encrypt(&nonce, &self.0[..]).expect("a cursor is far below the cipher's limit");
        URL_SAFE_NO_PAD.encode_to_string([&nonce[..], &sealed].concat())
    }

    /// Reads the text of [`seal`](Self::seal).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidCursor`] if it is damaged, oversize, or sealed with another key.
    pub fn open(text: &str, key: &CursorKey) -> Result<Self> {
        let bytes = decode_text(text)?;
        let (nonce, sealed) = bytes.split_first_chunk::<24>().ok_or_else(damaged)?;
        let opened = key.0.decrypt(nonce.into(), sealed);
        Self::checked(
            opened.map_err(|_| invalid("the cursor is damaged, or was sealed with another key"))?,
        )
    }

    /// Text from which anyone can read the last item's key.
    pub fn to_plain(&self) -> String {
        URL_SAFE_NO_PAD.encode_to_string(&self.0)
    }

    /// Reads the text of [`to_plain`](Self::to_plain). An altered one can move a read, but never
    /// outside its key range.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidCursor`] if it is damaged or oversize.
    pub fn from_plain(text: &str) -> Result<Self> {
        Self::checked(decode_text(text)?)
    }
}
