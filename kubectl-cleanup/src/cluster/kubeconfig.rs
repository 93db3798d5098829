//! kubectl's connection flags and kubeconfig rules. A mistake here is an error, never a reason to
//! try another cluster.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::ValueHint;
use clap::builder::NonEmptyStringValueParser;
use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext,
};

use super::proxy;
use crate::record::Endpoint;
use crate::support::failure::Failure;

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// The kubeconfig file to use
    #[arg(long, value_name = "PATH", hide_short_help = true)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    context: Option<String>,
    /// The kubeconfig cluster to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig user to use
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The address of the API server
    #[arg(long, short, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token
    #[arg(long, hide_short_help = true)]
    token: Option<String>,
    /// A user to impersonate
    #[arg(long = "as", value_name = "USER", hide_short_help = true)]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, value_name = "GROUP", hide_short_help = true)]
    as_group: Vec<String>,
    /// A UID to impersonate
    #[arg(long, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// The certificate of the server's authority
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath, hide_short_help = true)]
    certificate_authority: Option<String>,
    /// A client certificate
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath, hide_short_help = true)]
    client_certificate: Option<String>,
    /// The client certificate's key
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath, hide_short_help = true)]
    client_key: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_short_help = true)]
    insecure_skip_tls_verify: Option<bool>,
    /// The name to expect in the server's certificate
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// How long to wait for one answer; 0 is no limit [default: 40s for a first page, else 60s]
    #[arg(long, value_name = "DURATION", value_parser = request_timeout, hide_short_help = true)]
    pub request_timeout: Option<Duration>,
}

pub fn request_timeout(text: &str) -> Result<Duration> {
    let seconds = text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(|_| crate::support::duration::parse(text))
}

impl ConnectionFlags {
    /// The flags of a bound role. The overrides of server and user are for the main cluster only.
    pub fn of_context(&self, context: &str) -> Self {
        Self {
            kubeconfig: self.kubeconfig.clone(),
            context: Some(context.to_owned()),
            request_timeout: self.request_timeout,
            ..Self::default()
        }
    }

    /// The same flags for another context.
    pub fn in_context(&self, context: &str) -> Self {
        Self { context: Some(context.to_owned()), ..self.clone() }
    }

    pub fn context(&self) -> Option<&str> {
        self.context.as_deref()
    }

    /// A flag that was given, and that chooses a server or holds credentials for one.
    pub fn flag_for_one_cluster(&self) -> Option<&'static str> {
        let flags = [
            ("context", &self.context),
            ("cluster", &self.cluster),
            ("server", &self.server),
            ("user", &self.user),
            ("token", &self.token),
            ("client-certificate", &self.client_certificate),
            ("client-key", &self.client_key),
            ("certificate-authority", &self.certificate_authority),
            ("tls-server-name", &self.tls_server_name),
        ];
        flags.into_iter().find(|(_, value)| value.is_some()).map(|(flag, _)| flag)
    }

    pub fn with_kubeconfig(kubeconfig: Option<PathBuf>) -> Self {
        Self { kubeconfig, ..Self::default() }
    }

    /// Uses the context that a plan or a journal recorded, unless the flags choose a cluster or
    /// the kubeconfig has no such context. The caller checks the server either way.
    pub fn preferring(mut self, recorded: Option<&String>) -> Self {
        if !self.names_a_cluster() {
            self.context = recorded.filter(|name| self.contexts().contains(name)).cloned();
        }
        self
    }

    pub fn names_a_cluster(&self) -> bool {
        self.server.is_some() || self.context.is_some() || self.cluster.is_some()
    }

    pub fn contexts(&self) -> Vec<String> {
        let contexts = self.read_kubeconfig().ok().flatten().unwrap_or_default().contexts;
        contexts.into_iter().map(|named| named.name).collect()
    }

    /// Every context, with its server's address and its namespace if it has a server.
    pub fn homes(&self) -> Result<HashMap<String, Option<(String, String)>>> {
        let Kubeconfig { contexts, clusters, .. } = self.read_kubeconfig()?.unwrap_or_default();
        let home = |Context { cluster, namespace, .. }| {
            let cluster = clusters.iter().find(|it| it.name == cluster)?.cluster.as_ref()?;
            Some((cluster.server.clone()?, namespace.unwrap_or("default".to_owned())))
        };
        Ok(contexts.into_iter().map(|it| (it.name, it.context.and_then(home))).collect())
    }

    pub(super) fn resolve(&self, role: &str) -> Result<(Config, Endpoint)> {
        let mut endpoint = Endpoint { role: role.to_owned(), ..Endpoint::default() };

        let mut config = match self.read_kubeconfig()? {
            None if !self.names_a_cluster() && self.user.is_none() => in_cluster()?,
            kubeconfig => self.select(&kubeconfig.unwrap_or_default(), &mut endpoint)?,
        };
        self.override_credentials(&mut config.auth_info)?;
        endpoint.user = config.auth_info.impersonate.clone().or(endpoint.user);
        endpoint.server = without_credentials(&config.cluster_url);
        Ok((config, endpoint))
    }

    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>> {
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let mut paths: Vec<PathBuf> = match (&self.kubeconfig, &listed) {
            (Some(path), _) => vec![path.clone()],
            (None, Some(paths)) => std::env::split_paths(paths).collect(),
            (None, None) => {
                std::env::home_dir().iter().map(|home| home.join(".kube/config")).collect()
            }
        };
        if self.kubeconfig.is_none() {
            paths.retain(|path| path.try_exists().unwrap_or(true));
            if let Some(listed) = listed.filter(|_| paths.is_empty() && self.server.is_none()) {
                let message = format!("no file named in KUBECONFIG exists: {}", listed.display());
                bail!(Failure::new(message).hint("correct KUBECONFIG, or pass `--kubeconfig`"));
            }
        }

        let mut merged: Option<Kubeconfig> = None;
        for path in paths {
            let broken = |error: kube::config::KubeconfigError| {
                // Later lines quote the file, tokens and all.
                let cause = anyhow::Error::new(error).root_cause().to_string();
                Failure::new(cause.lines().next().unwrap_or_default())
                    .during(format!("cannot read the kubeconfig {}", path.display()))
                    .hint("see whether `kubectl config view` can read it")
            };
            let mut file = Kubeconfig::read_from(&path).map_err(broken)?;
            file.current_context.take_if(|name| name.is_empty());
            merged = Some(merged.unwrap_or_default().merge(file).map_err(broken)?);
        }
        Ok(merged)
    }

    fn select(&self, kubeconfig: &Kubeconfig, endpoint: &mut Endpoint) -> Result<Config> {
        let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
        endpoint.context = given(&self.context).or(current_context.as_ref()).cloned();
        let context =
            find("context", endpoint.context.as_ref(), contexts, |it| (&it.name, &it.context))?;
        let cluster_name =
            given(&self.cluster).or(Some(&context.cluster)).filter(|name| !name.is_empty());
        let cluster = find("cluster", cluster_name, clusters, |it| (&it.name, &it.cluster))?;
        endpoint.user = given(&self.user).or(given(&context.user)).cloned();
        let user =
            find("user", endpoint.user.as_ref(), auth_infos, |it| (&it.name, &it.auth_info))?;

        let cluster = self.override_cluster(cluster)?;
        let explicit_proxy = given(&cluster.proxy_url).map(|url| url.parse()).transpose()?;
        let name = || String::from("selected");
        let context = Context { cluster: name(), user: Some(name()), ..context };
        let mut config = Config::try_from(Kubeconfig {
            current_context: Some(name()),
            contexts: vec![NamedContext {
                name: name(),
                context: Some(context),
                ..Default::default()
            }],
            clusters: vec![NamedCluster {
                name: name(),
                cluster: Some(cluster),
                ..Default::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                name: name(),
                auth_info: Some(user),
                ..Default::default()
            }],
            ..Kubeconfig::default()
        })
        .context("cannot use the kubeconfig")?;

        let takes_proxy = proxy::variable_applies(&config.cluster_url);
        config.proxy_url = explicit_proxy.or(config.proxy_url.filter(|_| takes_proxy));
        config.disable_compression |= proxy::is_loopback(&config.cluster_url);
        Ok(config)
    }

    fn override_cluster(&self, mut cluster: Cluster) -> Result<Cluster> {
        if self.server.is_some() || self.tls_server_name.is_some() {
            cluster.tls_server_name = self.tls_server_name.clone();
        }
        let Some(server) = given(&self.server).or(given(&cluster.server)) else {
            let failure = Failure::new("the kubeconfig selects no server");
            bail!(failure.hint("pass `--context`, or run `kubectl config use-context`"));
        };
        let scheme = if server.contains("://") { "" } else { "https://" };
        cluster.server = Some(format!("{scheme}{server}"));
        if self.certificate_authority.is_some() || self.insecure_skip_tls_verify == Some(true) {
            cluster.certificate_authority = self.certificate_authority.clone();
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = None;
        }
        cluster.insecure_skip_tls_verify =
            self.insecure_skip_tls_verify.or(cluster.insecure_skip_tls_verify);
        Ok(cluster)
    }

    fn override_credentials(&self, user: &mut AuthInfo) -> Result<()> {
        if let Some(token) = given(&self.token) {
            (user.exec, user.auth_provider, user.token_file, user.username) =
                (None, None, None, None);
            user.token = Some(token.clone().into());
        }
        if let Some(path) = given(&self.client_certificate) {
            (user.client_certificate, user.client_certificate_data) = (Some(path.clone()), None);
        }
        if let Some(path) = given(&self.client_key) {
            (user.client_key, user.client_key_data) = (Some(path.clone()), None);
        }
        user.impersonate = given(&self.as_user).cloned().or(user.impersonate.take());
        user.impersonate_uid = given(&self.as_uid).cloned().or(user.impersonate_uid.take());
        if !self.as_group.is_empty() {
            user.impersonate_groups = Some(self.as_group.clone());
        }
        if user.impersonate.is_none() && (self.as_uid.is_some() || !self.as_group.is_empty()) {
            bail!(Failure::new("`--as-group` and `--as-uid` need `--as`").usage());
        }
        Ok(())
    }
}

fn given(value: &Option<String>) -> Option<&String> {
    value.as_ref().filter(|text| !text.is_empty())
}

/// The entry of a kubeconfig with this name, or an empty one for no name.
fn find<N, T: Clone + Default>(
    what: &str,
    name: Option<&String>,
    entries: &[N],
    parts: impl Fn(&N) -> (&String, &Option<T>),
) -> Result<T, Failure> {
    let Some(name) = name else { return Ok(T::default()) };
    let entry = entries.iter().map(parts).find(|(known, _)| *known == name).ok_or_else(|| {
        Failure::new(format!("the kubeconfig has no {what} named `{name}`"))
            .hint(format!("`kubectl config get-{what}s` lists them"))
    })?;
    Ok(entry.1.clone().unwrap_or_default())
}

fn in_cluster() -> Result<Config> {
    if std::env::var_os("KUBERNETES_SERVICE_HOST").is_none() {
        let failure = Failure::new("there is no kubeconfig, and this is not a Pod");
        bail!(failure.hint("pass `--kubeconfig`, set KUBECONFIG, or judge files with `-f`"));
    }
    Config::incluster().context("cannot use the Pod's service account")
}

fn without_credentials(url: &http::Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let host = authority.rsplit('@').next().unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or("https"), url.path().trim_end_matches('/'))
}
