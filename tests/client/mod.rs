//! The plugin as a client: logins, proxies, slow servers, wide clusters and large objects.

mod credentials;
mod large;
mod patience;
mod proxies;
mod scene;
mod warnings;
#[cfg(target_os = "linux")]
mod wide;
