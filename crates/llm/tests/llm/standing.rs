//! Results that a tool has marked as instructions.

use foldback_llm::schema::{Conversation, MsgId, Note, RecordId, ToolResult, TraceView};
use foldback_llm::{Built, Policy, Prompt, PromptItem};

use crate::fixtures::*;

/// Adds a step that loads these keys' texts, and has an ordinary result for each empty key.
fn load(conversation: &mut Conversation, results: &[(&str, &str)]) {
    let span = running(conversation);
    let calls = reply(conversation, span, calls(results.len()), LATER);
    for (call, &(key, text)) in calls.iter().zip(results) {
        let result = match key {
            "" => ToolResult::new(call, text),
            key => ToolResult::instructions(call, key, text),
        };
        conversation.append(span, result, LATER).unwrap();
    }
}

/// Three more turns of 20 steps, and the prompt before each step.
fn work(conversation: &mut Conversation, policy: &Policy) -> Vec<Built> {
    let mut prompts = Vec::new();
    for _ in 0..3 {
        for _ in 0..20 {
            prompts.push(advance(conversation, policy));
            step(conversation, &prose(200));
        }
        answer_and_ask(conversation, "Done.", user("Go on."));
    }
    prompts.push(advance(conversation, policy));
    for built in &prompts {
        assert_paired(&built.prompt);
        assert!(built.prompt.tokens() <= policy.request_limit(0));
    }
    prompts
}

fn last(conversation: &mut Conversation, policy: &Policy) -> Prompt {
    work(conversation, policy).pop().unwrap().prompt
}

fn instructions(prompt: &Prompt) -> Vec<String> {
    let is_marked =
        |item: &&_| matches!(item, PromptItem::Result(result) if result.key().is_some());
    prompt.items().iter().filter(is_marked).map(text_of).collect()
}

fn policies() -> [Policy; 3] {
    [Policy::budget(4_000), Policy::budget(4_000).with_last_n(1), Policy::default()]
}

#[test]
fn they_stay_whole_and_a_tools_result_through_every_fold_and_turn() {
    let skill = format!("Sign as Ada.\n{}", prose(1_200));
    for policy in policies() {
        let mut conversation = asked("q");
        steps(&mut conversation, "before", 12);
        load(&mut conversation, &[("", &prose(1_000)), ("letters", &skill)]);
        let prompts = work(&mut conversation, &policy);
        assert!(texts(&prompts[0].prompt).contains(&prose(1_000)));
        for built in &prompts {
            assert_eq!(instructions(&built.prompt), [skill.as_str()]);
            assert_eq!(built.clipped, []);
            let mut as_user = built.prompt.items().iter().filter_map(PromptItem::as_user_content);
            assert!(!as_user.any(|content| content.text().contains("Sign as Ada")));
        }
        // The other result of that step stays beside them, and a budget clips it.
        let is_whole = texts(&prompts.last().unwrap().prompt).contains(&prose(1_000));
        assert_eq!(is_whole, policy.token_budget().is_none());
        for pair in prompts.windows(2).filter(|_| policy.token_budget().is_some()) {
            assert!(
                pair[1].report.is_some()
                    || pair[1].prompt.items().starts_with(pair[0].prompt.items())
            );
        }
    }
}

#[test]
fn a_view_does_not_hide_them() {
    let (mut conversation, policy) = (Conversation::new(), Policy::budget(4_000));
    conversation.push_user(user("q").with_view(TraceView::head_tail(0, 2)));
    load(&mut conversation, &[("letters", "Sign as Ada.")]);
    assert_eq!(instructions(&last(&mut conversation, &policy)), ["Sign as Ada."]);
}

#[test]
fn the_latest_of_a_key_stays_until_it_is_unpinned() {
    for policy in policies() {
        let mut conversation = asked("q");
        load(&mut conversation, &[("letters", "one"), ("sums", "round up")]);
        for text in ["two", "three", "three"] {
            work(&mut conversation, &policy);
            load(&mut conversation, &[("letters", text)]);
        }
        work(&mut conversation, &policy);
        load(&mut conversation, &[("sums", "round up")]);
        assert_eq!(instructions(&last(&mut conversation, &policy)), ["three", "round up"]);

        conversation.push_note(Note::pin("letters", None)).unwrap();
        assert_eq!(instructions(&last(&mut conversation, &policy)), ["round up"]);
    }
}

#[test]
fn they_never_replace_a_pin_of_the_same_key() {
    let mut conversation = asked("q");
    conversation.push_note(Note::pin("rules", Some("no tabs"))).unwrap();
    load(&mut conversation, &[("rules", "tabs")]);
    let prompt = last(&mut conversation, &Policy::budget(4_000));
    assert!(texts(&prompt).iter().any(|text| text.ends_with("\nno tabs")));
}

#[test]
fn erasing_them_does_not_bring_back_the_version_before() {
    let mut conversation = asked("q");
    load(&mut conversation, &[("letters", "older")]);
    load(&mut conversation, &[("letters", "newer")]);
    conversation.erase(MsgId::new(1), RecordId::new(4)).unwrap();
    assert_eq!(instructions(&last(&mut conversation, &Policy::budget(4_000))), ["[erased]"]);
}

#[test]
fn what_has_no_room_is_clipped_and_named_once() {
    let mut conversation = asked("q");
    conversation.push_note(Note::pin("rules", Some(&prose(9_000)))).unwrap();
    load(&mut conversation, &[("short", "Sign as Ada."), ("long", &prose(9_000))]);
    let prompts = work(&mut conversation, &Policy::budget(4_000));
    let clips: Vec<_> = prompts.iter().flat_map(|built| &built.clipped).collect();
    let named: Vec<_> = clips.iter().map(|clip| (clip.key.as_deref(), clip.place)).collect();
    assert_eq!(named, [(Some("rules"), place(1, 1)), (Some("long"), place(1, 4))]);
    let shown = instructions(&prompts.last().unwrap().prompt);
    assert_eq!(shown[0], "Sign as Ada.");
    assert!(shown[1].contains("read_trace(msg_id=1, record=4, offset="));
}

#[test]
fn too_many_for_any_clips_are_folded_oldest_first_and_named() {
    let (mut conversation, policy) = (asked("q"), Policy::budget(3_000));
    let mut gone = Vec::new();
    for number in 0..80 {
        load(&mut conversation, &[(&format!("skill {number}"), &prose(300))]);
        let clips = advance(&mut conversation, &policy).clipped;
        gone.extend(clips.into_iter().filter(|clip| clip.shown == 0).filter_map(|clip| clip.key));
    }
    let shown = instructions(&advance(&mut conversation, &policy).prompt).len();
    assert_eq!(gone, Vec::from_iter((0..80 - shown).map(|number| format!("skill {number}"))));
    assert!(!gone.is_empty());
}
