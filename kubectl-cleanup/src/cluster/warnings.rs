//! What the user should hear of a connection, each thing once.

use std::num::NonZero;

use http::HeaderMap;
use http::header::WARNING;
use lru::LruCache;
use parking_lot::Mutex;

const REMEMBERED: NonZero<usize> = NonZero::new(1_000).unwrap();

pub struct Warnings {
    said: Mutex<LruCache<String, ()>>,
    say: fn(&str),
}

impl Warnings {
    pub fn new(say: fn(&str)) -> Self {
        Self { said: Mutex::new(LruCache::new(REMEMBERED)), say }
    }

    pub fn once(&self, text: String) {
        if self.said.lock().put(text.clone(), ()).is_none() {
            (self.say)(&text);
        }
    }

    /// Passes on an answer's `Warning` headers.
    pub fn relay(&self, headers: &HeaderMap) {
        for header in headers.get_all(WARNING) {
            for text in texts_of(&String::from_utf8_lossy(header.as_bytes())) {
                self.once(format!("the server says: {text}"));
            }
        }
    }
}

/// The texts in `299 - "one", 299 - "two"`. Other codes are from caches on the way.
fn texts_of(header: &str) -> Vec<String> {
    let (mut texts, mut rest) = (Vec::new(), header);
    while let Some((before, quoted)) = rest.split_once('"') {
        let (mut text, mut chars) = (String::new(), quoted.chars());
        while let Some(next) = chars.next().filter(|next| *next != '"') {
            text.extend(if next == '\\' { chars.next() } else { Some(next) });
        }
        texts.extend(before.trim_start_matches([',', ' ']).starts_with("299 ").then_some(text));
        rest = chars.as_str();
    }
    texts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_warnings_are_picked_from_a_header() {
        for (header, texts) in [
            (r#"299 - "use \"é\", not \\""#, &[r#"use "é", not \"#][..]),
            (r#"299 - "one" "Sat, 25 Aug 2012 23:34:45 GMT", 299 gate "two""#, &["one", "two"]),
            (r#"110 cache "stale", 299 - "cut sho"#, &["cut sho"]),
            ("nonsense", &[]),
        ] {
            assert_eq!(texts_of(header), texts);
        }
    }
}
