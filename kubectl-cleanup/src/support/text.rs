//! Text that is held for a long time, and may be too large to hold in memory.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use parking_lot::Mutex;

const LARGE_BYTES: usize = 16 << 10;
/// What the large texts of a process may take of its memory.
const MEMORY_BYTES: usize = 32 << 20;

static SHELF: Mutex<Shelf> =
    Mutex::new(Shelf { in_memory: 0, file: None, end: 0, free: BTreeMap::new() });

/// Past a budget, large ones go to a temporary file that has no name. If there can be no such
/// file, they stay in memory.
#[derive(Debug, Clone)]
pub struct Text(Size);

#[derive(Debug, Clone)]
enum Size {
    Small(Box<str>),
    Large(Arc<Large>),
}

#[derive(Debug)]
enum Large {
    InMemory(Box<str>),
    Shelved { at: u64, length: usize },
}

struct Shelf {
    in_memory: usize,
    file: Option<File>,
    end: u64,
    /// Where texts have been, by the size of their slots. Reusing those bounds the file.
    free: BTreeMap<usize, Vec<u64>>,
}

impl Text {
    pub fn read(&self) -> Cow<'_, str> {
        match &self.0 {
            Size::Small(text) => Cow::Borrowed(text),
            Size::Large(large) => match **large {
                Large::InMemory(ref text) => Cow::Borrowed(text),
                Large::Shelved { at, length } => {
                    let text = SHELF.lock().fetch(at, length);
                    Cow::Owned(text.expect("our own temporary file can be read back"))
                }
            },
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.0 {
            Size::Large(large) if let Large::Shelved { length, .. } = **large => length,
            _ => self.read().len(),
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        if text.len() < LARGE_BYTES {
            return Self(Size::Small(text.into()));
        }
        let mut shelf = SHELF.lock();
        let is_full = shelf.in_memory + text.len() > MEMORY_BYTES;
        let large = match is_full.then(|| shelf.store(text)) {
            Some(Ok(at)) => Large::Shelved { at, length: text.len() },
            _ => {
                shelf.in_memory += text.len();
                Large::InMemory(text.into())
            }
        };
        Self(Size::Large(Arc::new(large)))
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Default for Text {
    fn default() -> Self {
        "".into()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes() && self.read() == other.read()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.read())
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        let mut shelf = SHELF.lock();
        match self {
            Self::InMemory(text) => shelf.in_memory -= text.len(),
            Self::Shelved { at, length } => {
                shelf.free.entry(length.next_power_of_two()).or_default().push(*at);
            }
        }
    }
}

impl Shelf {
    fn store(&mut self, text: &str) -> io::Result<u64> {
        let slot = text.len().next_power_of_two();
        let at = self.free.get_mut(&slot).and_then(Vec::pop).unwrap_or(self.end);
        self.file_at(at)?.write_all(text.as_bytes())?;
        self.end = self.end.max(at + slot as u64);
        Ok(at)
    }

    fn fetch(&mut self, at: u64, length: usize) -> io::Result<String> {
        let mut bytes = vec![0; length];
        self.file_at(at)?.read_exact(&mut bytes)?;
        String::from_utf8(bytes).map_err(io::Error::other)
    }

    fn file_at(&mut self, at: u64) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(at))?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_texts_come_back_the_same_from_bounded_memory_and_a_bounded_file() {
        let text_of = |number: usize| format!("é{number:04}").repeat(150_000 + number);
        let mut texts: Vec<Text> = (0..60).map(|number| text_of(number).into()).collect();
        for number in 60..180 {
            texts[number % 60] = text_of(number).into();
        }
        for (text, number) in texts.iter().zip(120..) {
            assert!(text.read() == text_of(number) && *text != texts[(number + 1) % 60]);
        }
        let shelf = SHELF.lock();
        assert!(shelf.in_memory <= MEMORY_BYTES && (1..40 << 20).contains(&shelf.end));
    }
}
