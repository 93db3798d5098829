//! Request paths, in which every name stays one segment or one value.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::{ApiType, Cluster, Query};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

pub fn root(cluster: &Cluster, path: &str) -> String {
    format!("{}{path}", cluster.prefix.as_deref().unwrap_or_default())
}

pub fn group_version(cluster: &Cluster, api_version: &str) -> String {
    let base = if api_version.contains('/') { "/apis" } else { "/api" };
    format!("{}/{api_version}", root(cluster, base))
}

pub fn collection(cluster: &Cluster, of: &ApiType, namespace: Option<&str>) -> String {
    let namespace = namespace.map(|name| object("/namespaces", name)).unwrap_or_default();
    format!("{}{namespace}/{}", group_version(cluster, &of.api_version), of.resource)
}

pub fn object(collection: &str, name: &str) -> String {
    format!("{collection}/{}", utf8_percent_encode(name, RESERVED))
}

pub fn list(query: &Query, parameters: &[(&str, &str)]) -> String {
    let mut encoded = form_urlencoded::Serializer::new(String::new());
    if let Some(name) = &query.name {
        let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        encoded.append_pair("fieldSelector", &format!("metadata.name={escaped}"));
    } else if let Some(selector) = &query.field_selector {
        encoded.append_pair("fieldSelector", selector);
    }
    if !query.labels.is_empty() {
        let terms: Vec<_> =
            query.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        encoded.append_pair("labelSelector", &terms.join(","));
    }
    encoded.extend_pairs(parameters.iter().filter(|(_, value)| !value.is_empty()));
    let path = collection(&query.cluster, &query.api_type, query.namespace.as_deref());
    format!("{path}?{}", encoded.finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let roles = Query::new(&Cluster::default(), &ApiType::new("a.b/v1", "roles"));
        let query = roles.in_namespace(Some("x?y")).named("a,b=c&d");
        assert_eq!(
            list(&query, &[("limit", "5"), ("continue", "")]),
            "/apis/a.b/v1/namespaces/x%3Fy/roles?fieldSelector=metadata.name%3Da%5C%2Cb%5C%3Dc%26d&limit=5"
        );
        assert_eq!(object("/roles", "system:a b#c"), "/roles/system:a%20b%23c");
    }
}
