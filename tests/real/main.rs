//! Policies against the real programs of the systems that they clean up after.

mod compile;
mod kcp;
mod upsync_orphans;
