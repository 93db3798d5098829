//! One object's reference to another.

/// The [`relations`](super::super::relations) module finds these in an object's fields.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Link {
    pub relation: Relation,
    /// The other object's type, as `deployments.apps`.
    pub resource: &'static str,
    pub namespace: Option<Box<str>>,
    pub name: Box<str>,
    /// If the reference gives one, a namesake is not meant.
    pub uid: Option<Box<str>>,
    /// Where the reference stands, as `spec.volumes.configMap.name`.
    pub field: &'static str,
}

/// What becomes of the object that holds a reference, when the other object is deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Relation {
    /// It stays, and may stop working.
    Needs,
    /// A controller deletes it.
    GoesWith,
    /// It stays, with whatever it stands for outside the cluster.
    Outlives,
}
