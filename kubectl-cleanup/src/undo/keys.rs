//! The age keys with which the objects of a journal are encrypted.
//!
//! Each object is an age file of its own, in ASCII armor, inside a JSON string. So the rest of a
//! journal can be read without a key, and the stock `age` tool can read any object.

#![expect(deprecated, reason = "`age-keygen` makes X25519 keys, and every `age` reads them")]

use std::fmt;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use age::armor::{ArmoredReader, ArmoredWriter, Format};
use age::secrecy::ExposeSecret;
use age::x25519::{Identity, Recipient};
use anyhow::{Context, Result, anyhow, bail, ensure};
use parking_lot::RwLock;
use serde_json::value::{RawValue, to_raw_value};

use crate::files::documents::read_text;
use crate::support::dirs;
use crate::support::failure::Failure;

#[derive(Default)]
pub struct Keys {
    /// Where the user's own are, or would be.
    file: Option<PathBuf>,
    own: RwLock<Vec<Identity>>,
    /// Public keys of others.
    recipients: Vec<Recipient>,
}

impl Keys {
    /// A `file` that the user has named must exist.
    pub fn load(file: Option<PathBuf>, recipients: &[String]) -> Result<Self> {
        let recipients =
            recipients.iter().map(|text| parse_recipient(text).map_err(Failure::usage));
        let recipients = recipients.collect::<Result<_, _>>()?;
        let is_named = file.is_some();
        let file = file.or_else(|| Some(dirs::config().ok()?.join("key.txt")));
        let own = file.as_deref().filter(|it| is_named || it.exists()).map(read_identities);
        Ok(Self { own: own.transpose()?.unwrap_or_default().into(), file, recipients })
    }

    pub fn can_encrypt(&self) -> bool {
        !self.recipients.is_empty() || !self.own.read().is_empty()
    }

    pub fn file(&self) -> Result<&Path> {
        self.file.as_deref().context("cannot find the home directory")
    }

    /// The public halves of the user's own keys.
    pub fn public(&self) -> Vec<Recipient> {
        self.own.read().iter().map(Identity::to_public).collect()
    }

    /// Makes a key, unless the user has one. It is on disk before anything is encrypted to it.
    pub fn ensure_own(&self) -> Result<()> {
        let (file, mut own) = (self.file()?, self.own.write());
        if own.is_empty() && !file.exists() {
            write_identity(file, &Identity::generate())
                .with_context(|| format!("cannot write the key {}", file.display()))?;
        }
        if own.is_empty() {
            *own = read_identities(file)?;
        }
        Ok(())
    }

    /// Gives an object as it is if there is no key.
    pub fn seal_with(&self) -> impl Fn(&RawValue) -> Result<Option<Box<RawValue>>> + use<> {
        let recipients = [self.public(), self.recipients.clone()].concat();
        move |object| (!recipients.is_empty()).then(|| seal(object, &recipients)).transpose()
    }

    /// Gives an object as it is if it is not encrypted.
    pub fn open(&self, stored: Box<RawValue>) -> Result<Box<RawValue>> {
        if !stored.get().starts_with('"') {
            return Ok(stored);
        }
        let armored: String = serde_json::from_str(stored.get())?;
        let file = age::Decryptor::new_buffered(ArmoredReader::new(armored.as_bytes()))?;
        let (own, mut json) = (self.own.read(), String::new());
        match file.decrypt(own.iter().map(|it| it as _)) {
            Ok(mut plain) => plain.read_to_string(&mut json)?,
            Err(age::DecryptError::NoMatchingKeys) => bail!(self.no_matching_key(own.is_empty())),
            Err(error) => return Err(error.into()),
        };
        // The parser's message could quote a Secret.
        RawValue::from_string(json).ok().context("an object in it is not JSON")
    }

    fn no_matching_key(&self, has_none: bool) -> Failure {
        let file = self.file.as_deref().unwrap_or(Path::new("the key file")).display();
        let lack = if has_none { "there is no key in" } else { "it is not for the key in" };
        Failure::new(format!("the backup is encrypted, and {lack} {file}"))
            .hint("name the file with the private key by `--backup-key`")
    }
}

/// Never shows a private key.
impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").field("file", &self.file).finish_non_exhaustive()
    }
}

fn seal(object: &RawValue, recipients: &[Recipient]) -> Result<Box<RawValue>> {
    let encryptor = age::Encryptor::with_recipients(recipients.iter().map(|it| it as _))?;
    let mut file =
        encryptor.wrap_output(ArmoredWriter::wrap_output(Vec::new(), Format::AsciiArmor)?)?;
    file.write_all(object.get().as_bytes())?;
    Ok(to_raw_value(str::from_utf8(&file.finish()?.finish()?)?)?)
}

/// The text is never quoted, since it may be a private key.
fn parse_recipient(text: &str) -> Result<Recipient, Failure> {
    text.trim().parse().map_err(|_| {
        Failure::new(
            "a recipient of backups is not an X25519 public key of age, which begins with `age1`",
        )
        .hint("`kubectl cleanup key` prints yours")
    })
}

fn read_identities(file: &Path) -> Result<Vec<Identity>> {
    let text = read_text(file)?;
    let lines = text.lines().map(str::trim).zip(1..);
    let keys = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let keys = keys.map(|(line, number)| {
        line.parse()
            .map_err(|_| anyhow!("line {number} of {} is no private age key", file.display()))
    });
    let keys: Vec<_> = keys.collect::<Result<_>>()?;
    ensure!(!keys.is_empty(), "{} holds no key", file.display());
    Ok(keys)
}

/// As `age-keygen` would.
fn write_identity(path: &Path, key: &Identity) -> Result<()> {
    let folder = path.parent().context("it has no folder")?;
    dirs::create_private(folder)?;
    // Another run must never find half a key.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "# public key: {}\n{}", key.to_public(), key.to_string().expose_secret())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(dirs::sync(folder)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_file_is_read_however_it_was_saved() {
        let (folder, key) = (tempfile::tempdir().unwrap(), Identity::generate());
        let (path, secret) =
            (folder.path().join("key"), key.to_string().expose_secret().to_owned());
        let to_it = Keys { recipients: vec![key.to_public()], ..Keys::default() };
        let sealed = to_it.seal_with()(&to_raw_value(&[1]).unwrap()).unwrap().unwrap();
        assert!(to_it.open(sealed.clone()).is_err());
        for text in [format!("\u{feff}# mine\r\n\r\n{secret}\r\n"), format!("  {secret}")] {
            std::fs::write(&path, text).unwrap();
            let keys = Keys::load(Some(path.clone()), &[]).unwrap();
            assert_eq!(keys.open(sealed.clone()).unwrap().get(), "[1]");
        }
        let refusal = Keys::load(Some(path), std::slice::from_ref(&secret)).unwrap_err();
        assert!(!format!("{refusal:#}").contains(&secret));
    }
}
