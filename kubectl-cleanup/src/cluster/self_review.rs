//! Asks a server who the user is, and what they may do. These are POSTs, but store nothing.

use http::Method;
use http::header::{ACCEPT, CONTENT_TYPE};
use serde_json::{Value, json};

use super::connection::{Connection, JSON, LONG_WAIT};
use super::pool::Purpose;
use super::url;
use crate::model::{ApiType, Cluster};

impl Connection {
    pub(super) async fn username(&self, cluster: &Cluster) -> Option<String> {
        let of = ApiType::new("authentication.k8s.io/v1", "selfsubjectreviews");
        let review = json!({"apiVersion": of.api_version, "kind": "SelfSubjectReview"});
        let review = self.review(cluster, &of, review).await?;
        review["status"]["userInfo"]["username"].as_str().map(str::to_owned)
    }

    /// The user's RBAC rules in a namespace.
    pub(super) async fn own_rules(&self, namespace: &str) -> Option<Vec<Value>> {
        let of = ApiType::new("authorization.k8s.io/v1", "selfsubjectrulesreviews");
        let review = json!({"apiVersion": of.api_version, "kind": "SelfSubjectRulesReview", "spec": {"namespace": namespace}});
        let review = self.review(&Cluster::default(), &of, review).await?;
        review["status"]["resourceRules"].as_array().cloned()
    }

    async fn review(&self, cluster: &Cluster, of: &ApiType, review: Value) -> Option<Value> {
        self.traffic.rate.take().await;
        let mut ticket = self.ticket(Purpose::Request).await.ok()?;
        let head = self.request(Method::POST, &url::collection(cluster, of, None));
        let head = head.header(CONTENT_TYPE, JSON).header(ACCEPT, JSON);
        let mut body =
            self.send(&mut ticket, head, review.to_string().into(), LONG_WAIT).await.ok()?;
        serde_json::from_slice(&body.whole().await.ok()?).ok()
    }
}
