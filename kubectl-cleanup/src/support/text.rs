//! Text that is held for a long time, and may be too large to hold in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use parking_lot::Mutex;

use super::failure::Failure;

const LARGE_BYTES: usize = 1 << 10;
/// What the large texts of a process may take of its memory as they are.
const MEMORY_BYTES: usize = 32 << 20;
/// Past that budget, shorter texts are compressed and not filed: one would keep its whole file alive.
const FILED_BYTES: usize = 16 << 10;
/// Neighbours in a list are alike, so this many are compressed against the first of them.
const TEXTS_PER_SAMPLE: usize = 32;
/// A temporary file is only appended to, up to this size. It goes with the last of its texts.
const FILE_BYTES: u64 = 64 << 20;

static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);
/// Its lock is also held to move the cursor of any of the files.
static LATEST_FILE: Mutex<Weak<File>> = Mutex::new(Weak::new());
static LATEST_SAMPLE: Mutex<Option<Arc<[u8]>>> = Mutex::new(None);

/// Past a budget, large ones are compressed, and the largest go to temporary files that have no
/// names. If there can be no such file, they stay in memory.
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
    Compressed { sample: Arc<[u8]>, block: Box<[u8]>, length: usize },
    InFile { file: Arc<File>, at: u64, length: usize },
}

impl Text {
    pub fn read(&self) -> Result<Cow<'_, str>, Failure> {
        match &self.0 {
            Size::Small(text) => Ok(Cow::Borrowed(text)),
            Size::Large(large) => large
                .read()
                .map_err(|error| Failure::new(error).during("cannot read a temporary file")),
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.0 {
            Size::Small(text) => text.len(),
            Size::Large(large) => match &**large {
                Large::InMemory(text) => text.len(),
                Large::Compressed { length, .. } | Large::InFile { length, .. } => *length,
            },
        }
    }
}

impl Large {
    fn new(text: &str) -> Self {
        if IN_MEMORY.load(Relaxed) + text.len() > MEMORY_BYTES {
            if text.len() < FILED_BYTES {
                return Self::compress(text.as_bytes());
            } else if let Ok(written) = Self::write(text) {
                return written;
            }
        }
        IN_MEMORY.fetch_add(text.len(), Relaxed);
        Self::InMemory(text.into())
    }

    fn compress(text: &[u8]) -> Self {
        let mut latest = LATEST_SAMPLE.lock();
        latest.take_if(|sample| Arc::strong_count(sample) > TEXTS_PER_SAMPLE);
        let sample = latest.get_or_insert_with(|| text.into()).clone();
        drop(latest);
        let block = compress_with_dict(text, &sample).as_slice().into();
        Self::Compressed { sample, block, length: text.len() }
    }

    fn write(text: &str) -> io::Result<Self> {
        let mut latest = LATEST_FILE.lock();
        let mut file = match latest.upgrade() {
            Some(file) if file.metadata()?.len() < FILE_BYTES => file,
            _ => Arc::new(tempfile::tempfile()?),
        };
        *latest = Arc::downgrade(&file);
        let at = file.seek(SeekFrom::End(0))?;
        file.write_all(text.as_bytes())?;
        Ok(Self::InFile { file, at, length: text.len() })
    }

    fn read(&self) -> io::Result<Cow<'_, str>> {
        let bytes = match self {
            Self::InMemory(text) => return Ok(Cow::Borrowed(text)),
            Self::Compressed { sample, block, length } => {
                decompress_with_dict(block, *length, sample).expect("it was compressed here")
            }
            Self::InFile { file, at, length } => {
                let (mut file, mut bytes) = (&**file, vec![0; *length]);
                let _cursor = LATEST_FILE.lock();
                file.seek(SeekFrom::Start(*at))?;
                file.read_exact(&mut bytes)?;
                bytes
            }
        };
        String::from_utf8(bytes).map(Cow::Owned).map_err(io::Error::other)
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        if let Self::InMemory(text) = self {
            IN_MEMORY.fetch_sub(text.len(), Relaxed);
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        match text.len() {
            ..LARGE_BYTES => Self(Size::Small(text.into())),
            _ => Self(Size::Large(Arc::new(Large::new(text)))),
        }
    }
}

impl Default for Text {
    fn default() -> Self {
        "".into()
    }
}

/// A text that cannot be read equals no other.
impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes() && self.read().is_ok_and(|own| other.read() == Ok(own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_texts_come_back_the_same_and_their_files_go_with_them() {
        let text_of = |number: usize| format!("é{number:04}").repeat(150_000 + number);
        let mut texts: Vec<Text> = (0..60).map(|number| text_of(number).as_str().into()).collect();
        let first_file = LATEST_FILE.lock().clone();
        assert!(first_file.upgrade().is_some());
        for number in 60..300 {
            texts[number % 60] = text_of(number).as_str().into();
        }
        for (text, number) in texts.iter().zip(240..) {
            assert!(text.read().unwrap() == text_of(number) && *text != texts[(number + 1) % 60]);
        }
        assert!(IN_MEMORY.load(Relaxed) <= MEMORY_BYTES && first_file.upgrade().is_none());

        let shorter = |number: usize| format!("é{number:04}").repeat(200 + number);
        let many: Vec<Text> = (0..1000).map(|number| shorter(number).as_str().into()).collect();
        assert!(LATEST_SAMPLE.lock().is_some());
        assert!(many.iter().zip(0..).all(|(text, number)| text.read().unwrap() == shorter(number)));

        LATEST_FILE.lock().upgrade().unwrap().set_len(0).unwrap();
        assert!(texts.iter().any(|text| text.read().is_err()));
    }
}
