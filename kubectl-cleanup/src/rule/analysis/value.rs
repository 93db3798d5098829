//! What is known of an expression's value before it is evaluated.

use std::collections::BTreeSet;

use super::{Kind, Path, Root, Step};

/// The default is a value that holds nothing of any object but what was already taken whole.
#[derive(Debug, Clone, Default)]
pub struct Value {
    /// The fields that it may be.
    pub fields: BTreeSet<Path>,
    /// If it may be a list that is no field, what its items are.
    pub items: Option<Box<Value>>,
    /// The reads whose index it may be.
    pub indexes: BTreeSet<usize>,
    /// The lookups whose `resource.List` it may be.
    pub listings: BTreeSet<usize>,
    /// Only if it is certain.
    pub kind: Option<Kind>,
    /// The literal strings that it may be.
    pub texts: BTreeSet<String>,
    pub optional: bool,
}

impl Value {
    pub fn at(root: Root) -> Self {
        Self { fields: [Path { root, steps: Vec::new() }].into(), ..Self::default() }
    }

    pub fn of(kind: Option<Kind>) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn list_of(items: Self) -> Self {
        Self { items: Some(Box::new(items)), kind: Some(Kind::List), ..Self::default() }
    }

    pub fn index(read: usize) -> Self {
        Self { indexes: [read].into(), ..Self::default() }
    }

    pub fn optional(self, optional: bool) -> Self {
        Self { optional, ..self }
    }

    /// One that may be either.
    pub fn or(mut self, other: Self) -> Self {
        self.fields.extend(other.fields);
        self.indexes.extend(other.indexes);
        self.listings.extend(other.listings);
        self.texts.extend(other.texts);
        self.items = match (self.items, other.items) {
            (Some(items), Some(more)) => Some(Box::new(items.or(*more))),
            (items, more) => items.or(more),
        };
        self.kind = self.kind.filter(|kind| other.kind == Some(*kind));
        self.optional &= other.optional;
        self
    }

    /// What lies one step below it.
    pub fn below(&self, step: &Step) -> Self {
        let fields = self.fields.iter().map(|path| path.and(step.clone())).collect();
        let items = self.items.iter().map(|items| (**items).clone());
        let groups = self.indexes.iter().map(|read| Self::list_of(Self::at(Root::Read(*read))));
        let listed = self.listings.iter().map(|it| Self::list_of(Self::at(Root::Lookup(*it))));
        let own = (!self.fields.is_empty()).then(|| Self { fields, ..Self::default() });
        let all = own.into_iter().chain(items).chain(groups).chain(listed);
        all.reduce(Self::or).unwrap_or_default()
    }

    /// Every field that it is or holds.
    pub fn contents(&self) -> Vec<Path> {
        let reads = self.indexes.iter().map(|read| Root::Read(*read));
        let roots = reads.chain(self.listings.iter().map(|lookup| Root::Lookup(*lookup)));
        let objects = roots.map(|root| Path { root, steps: Vec::new() });
        let items = self.items.iter().flat_map(|items| items.contents());
        self.fields.iter().cloned().chain(objects).chain(items).collect()
    }

    /// Whether it is certain to be no optional.
    pub fn is_plain(&self) -> bool {
        !self.optional && (self.kind.is_some() || !self.fields.is_empty())
    }
}
