//! Text handling for checks that run in the compiler.

pub(crate) const fn same_text(a: &str, b: &str) -> bool {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    if a.len() != b.len() {
        return false;
    }
    let mut at = 0;
    while at < a.len() && a[at] == b[at] {
        at += 1;
    }
    at == a.len()
}

/// A message joined without allocating, so that one check serves the build and the runtime.
pub struct Message {
    bytes: [u8; 640],
    len: usize,
}

impl Message {
    pub(crate) const fn of(parts: &[&str]) -> Self {
        let mut message = Self { bytes: [0; 640], len: 0 };
        let mut index = 0;
        while index < parts.len() {
            let fits = parts[index].len() <= message.bytes.len() - message.len;
            let part = if fits { parts[index].as_bytes() } else { &[] };
            let (_, free) = message.bytes.split_at_mut(message.len);
            free.split_at_mut(part.len()).0.copy_from_slice(part);
            message.len += part.len();
            index += 1;
        }
        message
    }

    pub(crate) const fn as_str(&self) -> &str {
        match std::str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => unreachable!(),
        }
    }

    /// Fails the build at the caller's span.
    #[track_caller]
    pub(crate) const fn fail(&self) -> ! {
        panic!("{}", self.as_str())
    }
}
