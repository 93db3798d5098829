//! The HTTP client for what is not a cluster: registries and webhooks.

pub const USER_AGENT: &str = concat!("kubectl-cleanup/", env!("CARGO_PKG_VERSION"));

pub fn client() -> reqwest::ClientBuilder {
    // It takes the process's provider. To install one fails only if there is one already.
    #[allow(deprecated, reason = "ring is the provider that clusters are reached with too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().user_agent(USER_AGENT)
}
