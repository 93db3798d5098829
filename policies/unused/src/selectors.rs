//! A sidecar that collects ConfigMaps or Secrets is told their label, as in `LABEL=dashboard` or
//! `--selector=rules=on`.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::candidate::Candidate;
use crate::conventions::{NAMES_A_PROGRAM, SHARED_BY_STRANGERS};
use crate::evidence::Witness;

pub struct Selectors<'a> {
    keys: FxHashSet<&'a str>,
    /// Who was told `key` or `key=value`, by namespace. The empty one stands for all.
    told: FxHashMap<(String, String), String>,
}

impl<'a> Selectors<'a> {
    pub fn new(candidates: &'a [Candidate]) -> Self {
        let read = candidates.iter().filter(|candidate| candidate.kind.is_read());
        let keys = read.flat_map(|it| it.metadata().labels.keys()).map(String::as_str).collect();
        Self { keys, told: FxHashMap::default() }
    }

    /// Takes a string of the witness, and the key of the field that it stands in.
    pub fn examine(&mut self, witness: &Witness, field: &str, text: &str) {
        if self.keys.is_empty() || !matches!(field, "args" | "command" | "value") || text == field {
            return;
        }
        let is_apart = |c: char| !c.is_ascii_alphanumeric() && !"-_./=".contains(c);
        for term in text.split(is_apart) {
            let mut words = term.split('=').filter(|word| !word.is_empty()).peekable();
            while let Some(word) = words.next() {
                let key = word.strip_prefix("-l").unwrap_or(word);
                if !self.keys.contains(key) {
                    continue;
                }
                let sign = match words.peek() {
                    Some(value) => format!("{key}={value}"),
                    // In a longer text, a word such as `app` is there by chance.
                    None if is_commonplace(key) && !text.ends_with(key) => continue,
                    None => key.to_owned(),
                };
                let everywhere = (!is_commonplace(key)).then_some("");
                for place in everywhere.into_iter().chain([witness.namespace()]) {
                    let told = self.told.entry((place.to_owned(), sign.clone()));
                    told.or_insert_with(|| witness.to_string());
                }
            }
        }
    }

    pub fn use_of(&self, candidate: &Candidate) -> Option<String> {
        let labels = candidate.metadata().labels.iter().filter(|_| candidate.kind.is_read());
        let mut signs = labels.flat_map(|(key, value)| [format!("{key}={value}"), key.clone()]);
        signs.find_map(|sign| {
            let find = |place: &str| self.told.get(&(place.to_owned(), sign.clone()));
            let user = find(candidate.namespace()).or_else(|| find(""))?;
            Some(format!("{user} may select it by its label {sign}"))
        })
    }
}

fn is_commonplace(key: &str) -> bool {
    key.starts_with("app.kubernetes.io/")
        || NAMES_A_PROGRAM.contains(&key)
        || SHARED_BY_STRANGERS.contains(&key)
}
