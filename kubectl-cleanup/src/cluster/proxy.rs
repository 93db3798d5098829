//! Which proxy leads to a server, by kubectl's rules.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::support::failure::Failure;

/// A proxy's URL, in which the scheme may be left out.
pub fn parse(url: &Uri) -> Result<Intercept, Failure> {
    let proxy = Matcher::builder().all(url.to_string()).build().intercept(&any_server());
    proxy.filter(|it| is_socks(it) || !it.uri().to_string().starts_with("socks")).ok_or_else(|| {
        Failure::new("the proxy's URL must begin with http://, https:// or socks5://")
            .hint("correct HTTPS_PROXY, or `proxy-url` in the kubeconfig")
    })
}

pub fn is_socks(proxy: &Intercept) -> bool {
    matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"))
}

/// Whether HTTPS_PROXY is for this server.
pub fn variable_applies(server: &Uri) -> bool {
    let values = ["NO_PROXY", "no_proxy"].into_iter().flat_map(std::env::var);
    let exempt = values.into_iter().find(|value| !value.is_empty()).unwrap_or_default();
    server.scheme_str() == Some("https") && !is_loopback(server) && !is_exempt(server, &exempt)
}

pub fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    // The matcher knows neither `host:port` nor `*.domain`, and its `*` leaves out addresses.
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let hosts = no_proxy.split(',').map(str::trim).map(|entry| match entry {
        "*" => "*,0.0.0.0/0,::/0",
        _ => entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['*', '[', ']']),
    });
    let matcher =
        Matcher::builder().all(any_server().to_string()).no(Vec::from_iter(hosts).join(","));
    matcher.build().intercept(server).is_none()
}

fn any_server() -> Uri {
    Uri::from_static("https://any.invalid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (server, no_proxy, exempt) in [
            ("api.example.com", "", false),
            ("api.example.com", "other.org,", false),
            ("api.example.com", "other.org, example.com,", true),
            ("api.example.com", ".example.com", true),
            ("api.example.com", "*.EXAMPLE.com", true),
            ("api.example.com", "ample.com", false),
            ("api.example.com", "api.example.com:443", true),
            ("api.example.com:6443", "example.com:6443", true),
            ("api.example.com:6443", "example.com:443", false),
            ("10.1.2.3:6443", "10.0.0.0/8", true),
            ("10.1.2.3:6443", "10.1.2.3:6443", true),
            ("10.1.2.3:6443", "10.1.2.4", false),
            ("10.1.2.3:6443", "*", true),
            ("[fd00::1]:6443", "[fd00::1]:6443", true),
        ] {
            let url = format!("https://{server}").parse().unwrap();
            assert_eq!(is_exempt(&url, no_proxy), exempt, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn a_proxy_needs_no_scheme_but_a_known_one() {
        let parsed = |url: &str| parse(&url.parse().unwrap()).ok().map(|it| it.uri().to_string());
        assert_eq!(parsed("gate:3128").unwrap(), "http://gate:3128/");
        assert_eq!(parsed("me:secret@gate:3128").unwrap(), "http://gate:3128/");
        assert_eq!(parsed("socks5://gate:1080").unwrap(), "socks5://gate:1080/");
        assert_eq!([parsed("ftp://gate"), parsed("socks4://gate")], [None, None]);
    }
}
