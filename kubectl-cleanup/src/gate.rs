//! All that stands between a proposed step and a write. Each stage alone can build the value that
//! the next one needs: `Guarded`, then `Approved`, then a `Receipt`, then an `Order`.

pub mod approval;
pub mod backup;
pub mod cascade_check;
pub mod events;
#[cfg(test)]
pub mod fixtures;
pub mod guard;
pub mod order;
pub mod quota;
pub mod surroundings;
pub mod whole_types;
