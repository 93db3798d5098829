//! Finds a use of each candidate, in one pass over the cluster's objects.

use kubectl_cleanup_sdk::prelude::*;
use kubectl_cleanup_sdk::serde_json;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::candidate::Candidate;
use crate::class_secrets::ClassSecrets;
use crate::conventions::{AFTER_A_RESOURCE, BESIDE_A_NAME};
use crate::evidence::{Sources, Witness};
use crate::kind::Kind;
use crate::programs::Programs;
use crate::selectors::Selectors;
use crate::strings;
use crate::vocabulary::Vocabulary;

type ByNamespace<'a> = FxHashMap<&'a str, Vec<&'a Candidate>>;

pub struct Search<'a> {
    vocabulary: Vocabulary<'a>,
    namespaces: FxHashSet<&'a str>,
    /// The candidates that nothing has named yet, by name.
    unnamed: FxHashMap<&'a str, ByNamespace<'a>>,
    /// The claims, by the part of their name that a workload decides.
    claims: FxHashMap<String, ByNamespace<'a>>,
    /// The ConfigMaps and Secrets, by the name of a custom resource that theirs may come from.
    derived: FxHashMap<&'a str, ByNamespace<'a>>,
    selectors: Selectors<'a>,
    class_secrets: ClassSecrets,
    pub programs: Programs,
    /// What keeps each candidate, by UID.
    uses: FxHashMap<&'a str, String>,
}

/// What one object says of the candidates.
#[derive(Default)]
struct Mentions<'a> {
    /// Each name, and the first field that holds it.
    names: FxHashMap<&'a str, String>,
    namespaces: FxHashSet<&'a str>,
}

impl<'a> Search<'a> {
    pub fn new(candidates: &'a [Candidate], sources: &Sources) -> Self {
        let namespaces = candidates.iter().map(Candidate::namespace);
        let namespaces: FxHashSet<_> = namespaces.filter(|name| !name.is_empty()).collect();
        let names = candidates.iter().flat_map(|candidate| stems(candidate, &BESIDE_A_NAME));
        let mut search = Self {
            vocabulary: Vocabulary::new(names.chain(namespaces.iter().copied())),
            selectors: Selectors::new(candidates),
            class_secrets: ClassSecrets::default(),
            programs: Programs::new(candidates, &sources.all, sources.show_all_rights),
            namespaces,
            unnamed: FxHashMap::default(),
            claims: FxHashMap::default(),
            derived: FxHashMap::default(),
            uses: FxHashMap::default(),
        };

        for candidate in candidates {
            let add = |to: &mut ByNamespace<'a>| {
                to.entry(candidate.namespace()).or_default().push(candidate);
            };
            for name in stems(candidate, &BESIDE_A_NAME) {
                add(search.unnamed.entry(name).or_default());
            }
            for name in stems(candidate, &AFTER_A_RESOURCE).filter(|_| candidate.kind.is_read()) {
                add(search.derived.entry(name).or_default());
            }
            if candidate.kind == Kind::Claim {
                for pattern in claim_patterns(candidate.name()) {
                    add(search.claims.entry(pattern).or_default());
                }
            }
        }
        search
    }

    pub fn examine(&mut self, witness: &Witness) -> Result<()> {
        self.find_derived(witness);
        self.find_names(witness)
            .and_then(|()| self.programs.examine(witness))
            .and_then(|()| self.class_secrets.examine(witness))
            .and_then(|()| self.find_implied_claims(witness))
            .with_context(|| format!("cannot understand {witness}"))
    }

    /// What was found to use the candidate, if anything.
    pub fn use_of(&self, candidate: &Candidate) -> Option<String> {
        let named = self.uses.get(candidate.uid()).cloned();
        let by_class = || self.class_secrets.use_of(candidate.namespace(), candidate.name());
        named
            .or_else(|| by_class().filter(|_| candidate.kind == Kind::Secret))
            .or_else(|| self.selectors.use_of(candidate))
            .or_else(|| self.programs.use_of(candidate))
    }

    /// A name counts in the witness's own namespace, and in each that the witness mentions. That
    /// covers `{name, namespace}`, `namespace/name` and two separate flags alike.
    fn find_names(&mut self, witness: &Witness) -> serde_json::Result<()> {
        let Mentions { names, namespaces } = self.mentions_in(witness)?;
        for (name, field) in names {
            let Some(unnamed) = self.unnamed.get_mut(name) else { continue };
            let mut named = Vec::new();
            // Cluster-scoped candidates stand under the empty name, and anything can name them.
            let mut reached: Vec<_> = namespaces.iter().copied().collect();
            reached.extend(["", witness.namespace()]);
            if witness.source.reaches_everywhere() {
                reached.extend(unnamed.keys());
            }
            for namespace in reached {
                if let Some(candidates) = unnamed.get_mut(namespace) {
                    named.extend(candidates.extract_if(.., |other| other.uid() != witness.uid));
                    if candidates.is_empty() {
                        unnamed.remove(namespace);
                    }
                }
            }
            if unnamed.is_empty() {
                self.unnamed.remove(name);
            }
            for candidate in named {
                let mut why = format!("named by {witness} in {field}");
                if name != candidate.name() {
                    why = format!("it is read beside {name}, which is {why}");
                }
                self.uses.insert(candidate.uid(), why);
            }
        }
        Ok(())
    }

    fn mentions_in(&mut self, witness: &Witness) -> serde_json::Result<Mentions<'a>> {
        let mut mentions = Mentions::default();
        strings::for_each(&witness.json, &witness.source.not_a_use, |text, field| {
            self.selectors.examine(witness, field.key(), text);
            self.vocabulary.find_in(text, |word| {
                if self.unnamed.contains_key(word) {
                    mentions.names.entry(word).or_insert_with(|| field.to_string());
                }
                // Nearly every Pod has the account `default`, which is not that namespace.
                let is_account = matches!(field.key(), "serviceAccount" | "serviceAccountName");
                if self.namespaces.contains(word) && !(is_account && text == "default") {
                    mentions.namespaces.insert(word);
                }
            });
        })?;
        Ok(mentions)
    }

    /// An operator finds what belongs to a resource as `NAME`, `NAME-credentials` or `KIND-NAME`.
    fn find_derived(&mut self, witness: &Witness) {
        if !witness.source.is_custom {
            return;
        }
        let with_kind = format!("{}-{}", witness.source.served.kind.to_lowercase(), witness.name);
        for name in [&witness.name, &with_kind] {
            let derived =
                self.derived.get(name.as_str()).and_then(|it| it.get(witness.namespace()));
            for candidate in derived.into_iter().flatten() {
                let why = || format!("its name is derived from that of {witness}");
                self.uses.entry(candidate.uid()).or_insert_with(why);
            }
        }
    }

    /// Kubernetes derives the names of some claims, so that they appear nowhere.
    fn find_implied_claims(&mut self, witness: &Witness) -> serde_json::Result<()> {
        let may_imply = |key| witness.json.contains(key);
        if self.claims.is_empty() || !(may_imply("ClaimTemplates\"") || may_imply("\"ephemeral\""))
        {
            return Ok(());
        }
        let spec = &serde_json::from_str::<Value>(&witness.json)?["spec"];
        let items = |key| spec[key].as_array().into_iter().flatten();
        let of_replicas = items("volumeClaimTemplates")
            .filter_map(|template| template["metadata"]["name"].as_str())
            .map(|template| format!("{template}-{}-#", witness.name));
        let ephemeral = items("volumes")
            .filter(|volume| volume["ephemeral"].is_object())
            .filter_map(|volume| volume["name"].as_str())
            .map(|volume| format!("{}-{volume}", witness.name));

        let namespace = witness.namespace();
        for pattern in of_replicas.chain(ephemeral) {
            let claims = self.claims.get(&pattern).and_then(|claims| claims.get(namespace));
            for claim in claims.into_iter().flatten() {
                self.uses.insert(claim.uid(), format!("made from a template of {witness}"));
            }
        }
        Ok(())
    }
}

/// A candidate's name and, if it is read through the API, that name without one of these endings.
fn stems<'a>(candidate: &'a Candidate, endings: &[&str]) -> impl Iterator<Item = &'a str> {
    let endings = endings.iter().filter(|_| candidate.kind.is_read());
    endings.filter_map(|ending| candidate.name().strip_suffix(ending)).chain([candidate.name()])
}

/// A claim's name, and that name with `#` for the ordinal at its end.
fn claim_patterns(name: &str) -> impl Iterator<Item = String> {
    let numbered = name.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u64>().is_ok());
    numbered.map(|(stem, _)| format!("{stem}-#")).into_iter().chain([name.to_owned()])
}
