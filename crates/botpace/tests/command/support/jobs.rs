use serde_json::{Value, json};

use super::{Daemon, TOKEN, get, post, until};

impl Daemon {
    /// Sends `hello` to the chats from 1 up, unless the order says otherwise.
    pub(crate) async fn submit(&self, chats: u64, order: Value) -> u64 {
        let mut whole =
            json!({ "token": TOKEN, "text": "hello", "recipients": Vec::from_iter(1..=chats) });
        whole.as_object_mut().unwrap().extend(order.as_object().unwrap().clone());
        let heard = post(&format!("{}/v1/jobs", self.admin), whole).await;
        assert_eq!(heard.status, 201, "{heard:?}");
        heard.json()["id"].as_u64().unwrap()
    }

    pub(crate) async fn job(&self, id: u64) -> Value {
        get(&format!("{}/v1/jobs/{id}", self.admin)).await.json()
    }

    pub(crate) async fn count(&self, id: u64, state: &str) -> u64 {
        self.job(id).await[state].as_u64().unwrap()
    }

    pub(crate) async fn until_done(&self, id: u64) -> Value {
        until(async || self.count(id, "pending").await == 0).await;
        self.job(id).await
    }

    pub(crate) async fn recipients(&self, id: u64) -> Vec<Value> {
        let export = get(&format!("{}/v1/jobs/{id}/export?format=json", self.admin)).await;
        serde_json::from_slice(&export.body).unwrap()
    }
}
