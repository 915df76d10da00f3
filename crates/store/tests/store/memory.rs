use async_trait::async_trait;
use foldback_store::robot::{Claim, ConversationId, ListQuery, Page, Store, contract};
use foldback_store::schema::{Conversation, Note};
use foldback_store::{MemoryStore, StoreError};

use crate::sample::{put, running};

#[tokio::test]
async fn the_memory_store_keeps_the_contract() {
    let store = MemoryStore::new();
    contract::check(&store, &store.clone()).await.unwrap();
}

#[tokio::test]
async fn a_loaded_conversation_is_a_copy() {
    let (store, id, mut stored) = (MemoryStore::new(), "chat".into(), running("hello"));
    put(&store, &id, &mut stored).await;
    store.load(&id).await.unwrap().unwrap().push_user("not committed");
    assert_eq!(store.load(&id).await.unwrap(), Some(stored));
}

#[tokio::test]
async fn a_listing_has_the_start_of_each_first_line_only_if_it_is_asked_for() {
    let store = MemoryStore::new();
    put(&store, &"chat".into(), &mut running(&format!("\n{}\nmore", "长".repeat(300)))).await;
    let line = async |query| store.list(&query).await.unwrap().conversations.remove(0).first_line;
    assert_eq!(line(ListQuery::all()).await, None);
    assert_eq!(line(ListQuery::all().with_first_lines()).await, Some("长".repeat(200)));
}

struct DropsNotes(MemoryStore);

#[async_trait]
impl Store for DropsNotes {
    async fn claim(&self, id: &ConversationId) -> Result<Box<dyn Claim>, StoreError> {
        self.0.claim(id).await
    }

    async fn load(&self, id: &ConversationId) -> Result<Option<Conversation>, StoreError> {
        self.0.load(id).await
    }

    async fn list(&self, query: &ListQuery) -> Result<Page, StoreError> {
        self.0.list(query).await
    }

    async fn post(&self, _: &ConversationId, _: &Note) -> Result<(), StoreError> {
        Ok(())
    }
}

#[tokio::test]
async fn the_contract_names_the_rule_that_a_store_breaks() {
    let store = MemoryStore::new();
    let violation = contract::check(&store.clone(), &DropsNotes(store)).await.unwrap_err();
    assert_eq!(violation.rule(), "notes_wait_in_order_until_a_commit_takes_them");
}

#[test]
fn an_id_is_shown_without_its_control_characters() {
    assert_eq!(ConversationId::new("acme", "a\u{1b}[2J\n").to_string(), r"acme/a\u{1b}[2J\n");
    assert_eq!(ConversationId::from("会话").to_string(), "会话");
}
