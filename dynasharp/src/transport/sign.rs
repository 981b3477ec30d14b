//! Signature Version 4 for the one shape of request that we send, with the day's key kept.

use std::borrow::Cow;

use aws_credential_types::Credentials;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::attempt::CONTENT_TYPE;
use crate::error::Result;
use crate::value::{Moment, TimeStyle, TimeText};

/// A time as `20310304T050607Z`.
#[derive(Clone, Copy)]
pub(super) struct Stamp(pub(super) [u8; 16]);

impl Stamp {
    pub(super) fn new(time: Moment) -> Result<Self> {
        let text = time.leading_text(TimeStyle::Utc, TimeText::SECONDS)?;
        Ok(Self(
            [0, 1, 2, 3, 5, 6, 8, 9, 10, 11, 12, 14, 15, 17, 18, 19].map(|at| text.as_bytes()[at]),
        ))
    }

    fn day(&self) -> &[u8] {
        &self.0[..8]
    }
}

pub(super) struct Signer {
    credentials: Credentials,
    region: String,
    service: String,
    /// The canonical request, hashed up to the time.
    opening: Sha256,
    /// The canonical request between the time and the target.
    middle: String,
    /// The canonical request between the target and the body's hash.
    closing: String,
    signed_headers: &'static str,
    today: DayKey,
}

#[derive(Clone)]
struct DayKey {
    stamp: Stamp,
    key: Hmac<Sha256>,
    /// The scope between newlines.
    scope_line: String,
    /// The authorization header up to the signature.
    header: String,
}

fn keyed(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

fn hex(hash: impl Into<[u8; 32]>) -> [u8; 64] {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let mut text = [0; 64];
    for (pair, byte) in text.chunks_exact_mut(2).zip(hash.into()) {
        pair.copy_from_slice(&[digit(byte >> 4), digit(byte & 15)]);
    }
    text
}

/// The path normalised and percent-encoded once more, as every service but S3 signs it.
fn canonical_path(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    let trailing = if path.ends_with('/') && !segments.is_empty() { "/" } else { "" };
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    format!("/{}{trailing}", segments.join("/")).bytes().map(encode).collect()
}

impl DayKey {
    fn new(
        credentials: &Credentials,
        region: &str,
        service: &str,
        signed_headers: &str,
        stamp: Stamp,
    ) -> Self {
        let day = String::from_utf8_lossy(stamp.day());
        let secret = format!("AWS4{}", credentials.secret_access_key());
        let derive =
            |key: Hmac<Sha256>, part: &str| keyed(&key.chain_update(part).finalize().into_bytes());
        let parts = [&*day, region, service, "aws4_request"];
        let (id, scope) = (credentials.access_key_id(), parts.join("/"));
        Self {
            stamp,
            key: parts.into_iter().fold(keyed(secret.as_bytes()), derive),
            scope_line: format!("\n{scope}\n"),
            header: format!(
                "AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={signed_headers}, Signature="
            ),
        }
    }
}

impl Signer {
    pub(super) fn new(
        credentials: Credentials,
        region: &str,
        service: &str,
        uri: &http::Uri,
        now: Stamp,
    ) -> Self {
        let port = match (uri.scheme_str(), uri.port_u16()) {
            (_, None) | (Some("http"), Some(80)) | (Some("https"), Some(443)) => String::new(),
            (_, Some(port)) => format!(":{port}"),
        };
        let (path, host) = (canonical_path(uri.path()), uri.host().unwrap_or_default());
        let opening =
            format!("POST\n{path}\n\ncontent-type:{CONTENT_TYPE}\nhost:{host}{port}\nx-amz-date:");
        let (token, signed_headers) = match credentials.session_token() {
            Some(token) => (
                format!("\nx-amz-security-token:{token}"),
                "content-type;host;x-amz-date;x-amz-security-token;x-amz-target",
            ),
            None => (String::new(), "content-type;host;x-amz-date;x-amz-target"),
        };
        Self {
            opening: Sha256::new_with_prefix(opening),
            middle: format!("{token}\nx-amz-target:"),
            closing: format!("\n\n{signed_headers}\n"),
            today: DayKey::new(&credentials, region, service, signed_headers, now),
            region: region.to_owned(),
            service: service.to_owned(),
            signed_headers,
            credentials,
        }
    }

    /// Hashes all that one operation's requests have in common within a second.
    pub(super) fn prepare(&self, now: Stamp, target: &str) -> Presigned {
        let day = match self.today.stamp.day() == now.day() {
            true => Cow::Borrowed(&self.today),
            false => Cow::Owned(DayKey::new(
                &self.credentials,
                &self.region,
                &self.service,
                self.signed_headers,
                now,
            )),
        };
        let mut request = self.opening.clone();
        request.update(now.0);
        request.update(&self.middle);
        request.update(target);
        request.update(&self.closing);

        let mut signature = day.key.clone();
        signature.update(b"AWS4-HMAC-SHA256\n");
        signature.update(&now.0);
        signature.update(day.scope_line.as_bytes());
        Presigned { request, signature, header: day.header.clone() }
    }
}

/// A signature that lacks only the body.
pub(super) struct Presigned {
    request: Sha256,
    signature: Hmac<Sha256>,
    header: String,
}

impl Presigned {
    /// The `authorization` header.
    pub(super) fn sign(&self, body: &[u8]) -> Vec<u8> {
        let (mut request, mut signature) = (self.request.clone(), self.signature.clone());
        request.update(hex(Sha256::digest(body)));
        signature.update(&hex(request.finalize()));
        [self.header.as_bytes(), &hex(signature.finalize().into_bytes())].concat()
    }
}
