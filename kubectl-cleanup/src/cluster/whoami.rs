//! Asks a server who the user is. The request is a POST, but stores nothing.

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
        self.traffic.rate.take().await;
        let mut ticket = self.ticket(Purpose::Request).await.ok()?;
        let head = self.request(Method::POST, &url::collection(cluster, &of, None));
        let head = head.header(CONTENT_TYPE, JSON).header(ACCEPT, JSON);
        let mut body =
            self.send(&mut ticket, head, review.to_string().into(), LONG_WAIT).await.ok()?;
        let review: Value = serde_json::from_slice(&body.whole().await.ok()?).ok()?;
        review["status"]["userInfo"]["username"].as_str().map(str::to_owned)
    }
}
