//! Kubernetes' URLs: `url("https://example.com:8443/a?b=c")`.
//!
//! Kubernetes keeps a URL as it was written, which the `url` crate does not, and has Go's own rules
//! for odd ones. So the usual forms are read, and an odd one is an error even to `isURL`.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use cel::common::types::{CelBool, CelList, CelMap, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use regex_lite::Regex;

use super::values::{is_not_one, opaque};

/// Whatever does not begin like this is no URL.
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([/*]|[[:alpha:]][[:alnum:]+.-]*:)"));

static USUAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^
        ( (?<scheme> [[:alpha:]][[:alnum:]+.-]* ) :// ( [\w.~:-]* @ )?
          (?<host> (?<name> [\w.-]* | \[ [[:xdigit:]]* : [[:xdigit:]:.]+ \] ) ( : (?<port> \d* ) )? ) )?
        (?<path> / ( [\w.~!$&'()*+,;=:@/-] | %[[:xdigit:]]{2} )* )?
        ( \? (?<query> ( [^\#;%[:cntrl:]] | %[[:xdigit:]]{2} )* ) )?
        (?<fragment> \# [\w./-]* )? $",
    )
});

#[derive(Debug, Clone, PartialEq)]
struct Url {
    scheme: String,
    /// All that follows the scheme.
    rest: String,
    host: String,
    name: String,
    port: String,
    path: String,
    query: String,
}

opaque!(Url, "kubernetes.URL");

pub fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(environment, fn url: (CelString) -> Result<Url>)?;
    add_overload!(environment, fn is_url: (CelString) -> Result<CelBool>, name = "isURL")?;
    add_member_overload!(environment, fn get_scheme: (Url) -> CelString)?;
    add_member_overload!(environment, fn get_host: (Url) -> CelString)?;
    add_member_overload!(environment, fn get_hostname: (Url) -> CelString)?;
    add_member_overload!(environment, fn get_port: (Url) -> CelString)?;
    add_member_overload!(environment, fn get_escaped_path: (Url) -> CelString)?;
    add_member_overload!(environment, fn get_query: (Url) -> CelMap)
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("it is a constant")
}

fn parse(text: &str) -> Result<Option<Url>, ExecutionError> {
    if !START.is_match(text) {
        return Ok(None);
    }
    let parts = USUAL.captures(text).filter(|parts| {
        let has = |part| parts.name(part).is_some();
        !text.starts_with("//") && (!has("fragment") || has("path") || has("query"))
    });
    let parts = parts.ok_or_else(|| {
        ExecutionError::function_error("url", format!("`{text}` is not of a form that rules read"))
    })?;
    let part = |name| parts.name(name).map_or("", |part| part.as_str()).to_owned();
    Ok(Some(Url {
        scheme: part("scheme").to_lowercase(),
        rest: text[part("scheme").len()..].to_owned(),
        host: part("host"),
        name: part("name").replace(['[', ']'], ""),
        port: part("port"),
        path: part("path"),
        query: part("query"),
    }))
}

fn url(text: &CelString) -> Result<Url, ExecutionError> {
    parse(text.inner())?.ok_or_else(|| is_not_one("url", text))
}

fn is_url(text: &CelString) -> Result<CelBool, ExecutionError> {
    Ok(parse(text.inner())?.is_some().into())
}

fn get_scheme(url: &Url) -> CelString<'static> {
    url.scheme.clone().into()
}

fn get_host(url: &Url) -> CelString<'static> {
    url.host.clone().into()
}

fn get_hostname(url: &Url) -> CelString<'static> {
    url.name.clone().into()
}

fn get_port(url: &Url) -> CelString<'static> {
    url.port.clone().into()
}

fn get_escaped_path(url: &Url) -> CelString<'static> {
    url.path.clone().into()
}

fn get_query(url: &Url) -> CelMap<'static> {
    let mut values = BTreeMap::<_, Vec<Box<dyn Val>>>::new();
    for (key, value) in form_urlencoded::parse(url.query.as_bytes()).into_owned() {
        values.entry(key).or_default().push(Box::new(CelString::from(value)));
    }
    let lists = values
        .into_iter()
        .map(|(key, values)| (key.into(), Box::new(CelList::from(values)) as Box<dyn Val>));
    lists.collect::<HashMap<_, _>>().into()
}
