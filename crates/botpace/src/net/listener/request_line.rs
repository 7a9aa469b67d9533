//! Scripts put text into a URL as it is, as in `?text=<b>up</b>`. nginx and the platforms take
//! that, and hyper does not. So such bytes are percent-encoded before hyper sees them.

use http::Uri;
use percent_encoding::percent_encode_byte;

const TLS_HANDSHAKE: u8 = 0x16;

/// What to do with the first bytes of a request.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Checked {
    /// The request line has not ended yet.
    Incomplete,
    Unchanged,
    /// These bytes take the place of all that were checked.
    Encoded(Vec<u8>),
    /// hyper will refuse it, and this is why.
    Flawed(&'static str),
}

/// Only the bytes up to the first line break can change, so a body never does.
pub(super) fn check(text: &[u8]) -> Checked {
    match text.first() {
        Some(&TLS_HANDSHAKE) => return Checked::Flawed("it is TLS: use http://, not https://"),
        Some(first) if first.is_ascii_alphabetic() => {}
        _ => return Checked::Unchanged,
    }
    let Some(length) = memchr::memchr(b'\n', text) else {
        return Checked::Incomplete;
    };
    let line = text[..length].trim_ascii_end();
    let is_space = |byte: &u8| *byte == b' ';
    let spaces = line.iter().position(is_space).zip(line.iter().rposition(is_space));
    let Some((start, end)) = spaces.filter(|(first, last)| first < last) else {
        return Checked::Flawed("its first line is not a method, a URL and a version");
    };
    let target = &line[start + 1..end];
    // Without an early exit the compiler checks many bytes at once.
    if target.iter().fold(true, |are_plain, byte| are_plain & is_plain(*byte)) {
        return Checked::Unchanged;
    }
    if target.iter().any(|byte| is_space(byte) || byte.is_ascii_control()) {
        return Checked::Flawed("its URL has a space or a control character: write a space as %20");
    }
    match encoded(target) {
        Some(target) => Checked::Encoded([&text[..=start], &target, &text[end..]].concat()),
        None => Checked::Unchanged,
    }
}

/// A target that has come by another way than a request line, read as if it had come in one.
pub(crate) fn parse_target(target: &[u8]) -> Option<Uri> {
    let is_usual = target.iter().fold(true, |are_plain, byte| are_plain & is_plain(*byte));
    let encoded = (!is_usual).then(|| encoded(target)).flatten();
    Uri::try_from(encoded.as_deref().unwrap_or(target)).ok()
}

/// Whether hyper takes this byte anywhere in a target.
fn is_plain(byte: u8) -> bool {
    matches!(byte, b'$'..=b'~') & !matches!(byte, b'<' | b'>' | b'`')
}

/// `None` if hyper takes the target as it is.
fn encoded(target: &[u8]) -> Option<Vec<u8>> {
    let query = target.iter().position(|byte| *byte == b'?').unwrap_or(target.len());
    let is_utf8 = str::from_utf8(target).is_ok();
    let needs_encoding = |(at, byte): (usize, &u8)| match byte {
        b'<' | b'>' => true,
        b'`' => at < query,
        // hyper would take a `#` for a fragment, and drop the rest of the text.
        b'"' | b'#' => at > query,
        _ => !byte.is_ascii() && !is_utf8,
    };
    target.iter().enumerate().any(needs_encoding).then(|| {
        let pieces = target.iter().enumerate().map(|(at, byte)| match needs_encoding((at, byte)) {
            true => percent_encode_byte(*byte).as_bytes(),
            false => std::slice::from_ref(byte),
        });
        pieces.flatten().copied().collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hyper_takes_every_visible_byte_once_it_is_encoded_and_no_other_is_changed() {
        for byte in (b'!'..=u8::MAX).filter(|byte| !byte.is_ascii_control()) {
            for start in [&b"/a"[..], b"/a?b="] {
                let target = [start, &[byte], b"z"].concat();
                let was_taken = http::Uri::try_from(&target[..]).is_ok();
                let encoded = encoded(&target);
                assert_eq!(encoded.is_none(), was_taken && !target.ends_with(b"=#z"), "{byte}");
                assert!(http::Uri::try_from(encoded.unwrap_or(target)).is_ok(), "{byte}");
            }
        }
    }

    #[test]
    fn only_the_target_is_changed() {
        let request = b"POST /a?t=<b> HTTP/1.1\r\nx: <y>\r\n\r\n<z>";
        let expected = b"POST /a?t=%3Cb%3E HTTP/1.1\r\nx: <y>\r\n\r\n<z>";
        assert_eq!(check(request), Checked::Encoded(expected.to_vec()));
        assert_eq!(check(&request[..20]), Checked::Incomplete);
    }
}
