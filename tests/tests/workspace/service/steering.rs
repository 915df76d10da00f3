use serde_json::json;

use super::client::Streamed;
use super::model::said;
use super::process::Site;

#[tokio::test]
async fn steering_through_another_process_appears_in_the_next_request() {
    let site = Site::new().await;
    let (running, other) = (site.start().await, site.start().await);
    let stream = running.ticket("acme", "42").begin("Where is order 7?", None).await;
    site.acme.request(0).await;
    other.ticket("acme", "42").steer("I meant order 8").await;
    site.acme.calls("find_order", json!({"order": 7})).says("I shall look again.");
    Streamed::read(stream).await;

    let next = said(&site.acme.request(1).await);
    assert!(next[2].starts_with("tool: Order 7"));
    assert_eq!(next[3..], ["user: I meant order 8"]);

    other.ticket("acme", "42").steer("It was a gift").await;
    site.acme.says("How kind.");
    running.ticket("acme", "42").send("Any news?").await;
    assert_eq!(said(&site.acme.request(2).await)[5..], ["user: It was a gift", "user: Any news?"]);
}

#[tokio::test]
async fn a_pinned_instruction_from_the_second_turn_is_there_after_200_turns_under_a_budget() {
    const PINNED: &str = "Always answer in French, and never promise a date.";
    const PLAIN: &str = "Call me Ada when you greet me.";
    let site = Site::new().await;
    let process = site.start_with(&["--budget", "2500"]).await;
    let ticket = process.ticket("acme", "42");
    let mut folds = 0;
    for turn in 1..=202 {
        let message = match turn {
            2 => json!({"text": PINNED, "pinned": true}),
            3 => json!({"text": PLAIN}),
            _ => {
                json!({"text": format!("This is question {turn}, and it is about the weight of an anvil.")})
            }
        };
        site.acme.says(&format!("This is answer {turn}, which says that they are rather heavy."));
        let run = Streamed::read(ticket.post("messages", &message).send().await.unwrap()).await;
        assert!(run.end["answer"].is_string(), "{run:?}");
        folds += run.kinds().iter().filter(|kind| *kind == "folded").count();
    }

    let requests = site.acme.requests();
    assert!(requests[1..].iter().all(|request| said(request).contains(&format!("user: {PINNED}"))));
    let last = said(&requests[201]);
    assert!(folds > 2 && last.len() < 150, "{folds} folds, {} messages", last.len());
    // A short rule stays without a pin too, while the questions of its age are folded.
    assert!(last.contains(&format!("user: {PLAIN}")));
    assert!(!last.iter().any(|message| message.starts_with("user: This is question 4,")));
    assert_eq!(ticket.conversation().await.messages().len(), 404);
}
