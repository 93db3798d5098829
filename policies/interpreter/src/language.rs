//! CEL, with the functions that Kubernetes adds to it and the names that a rule sees.

mod addresses;
pub mod clock;
mod lists;
pub mod lookups;
mod patterns;
mod quantity;
mod scope;
mod standard;
#[cfg(test)]
mod tests;
mod tree;
mod urls;
pub mod values;
mod versions;

use std::sync::{Arc, LazyLock};

use cel::{DeclarationError, Env, IdedExpr, extensions};
use serde::Deserialize;

pub use scope::{Globals, Scope};

type Library = fn(&mut Env) -> Result<(), DeclarationError>;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let libraries: [Library; 13] = [
        extensions::encoders,
        extensions::lists,
        extensions::math,
        extensions::strings,
        addresses::declare,
        clock::declare,
        lists::declare,
        lookups::declare,
        patterns::declare,
        quantity::declare,
        standard::declare,
        urls::declare,
        versions::declare,
    ];
    let mut environment = Env::stdlib();
    for library in libraries {
        library(&mut environment).expect("no function is declared twice");
    }
    Arc::new(environment)
});

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Expression {
    tree: IdedExpr,
    /// Where it is written, such as `rule.yaml:4:7`.
    place: String,
    /// Whether its value can change with time at a moment that cannot be worked out.
    erratic: bool,
}

#[derive(Deserialize)]
struct Written {
    source: String,
    place: String,
}

impl TryFrom<Written> for Expression {
    type Error = String;

    fn try_from(Written { source, place }: Written) -> Result<Self, String> {
        let mut tree = ENVIRONMENT.parser().parse(&source).map_err(|error| error.to_string())?;
        let erratic = clock::prepare(&mut tree);
        tree::visit(&mut tree, &[standard::prepare, lookups::prepare]);
        Ok(Self { tree, place, erratic })
    }
}

/// Text with expressions in it.
#[derive(Deserialize)]
pub struct Template(Vec<Piece>);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Piece {
    Text(String),
    Value(Expression),
}
