//! `delete`, the order of deletes, `teardown` and `orphans`, beside controllers that can be deleted.

mod grammar;
mod order;
mod orphans;
mod stand_ins;
mod teardown;
mod tenant;

use std::sync::LazyLock;

use e2e::{Cluster, Options};

/// Its types come and go.
fn cluster() -> &'static Cluster {
    static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
        Cluster::start_with(Options { controllers: true, workloads: true, ..Options::default() })
    });
    &SHARED
}
