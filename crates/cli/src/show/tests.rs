use foldback::llm::{Policy, PromptContext, construct_prompt_context};
use foldback::schema::{ToolCall, ToolResult};

use crate::page::tests::nested;
use crate::terminal::Palette;

#[test]
fn the_outline_nests_a_sub_chain_under_its_call() {
    insta::assert_snapshot!(super::conversation(&nested(), Palette::PLAIN, false));
}

#[test]
fn the_full_outline_keeps_every_line_inside_its_margin() {
    insta::assert_snapshot!(super::conversation(&nested(), Palette::PLAIN, true));
}

#[test]
fn a_prompt_is_shown_whole_and_in_order() {
    let mut conversation = nested();
    conversation
        .push_result(ToolResult::new(&ToolCall::new("c", "refund", "{}"), "Done."))
        .unwrap();
    let (policy, tools) = (Policy::budget(8_000), Policy::budget(8_000).recall_specs());
    let built = construct_prompt_context(&PromptContext::new(&conversation).tools(&tools), &policy);
    let prompt = built.unwrap().prompt;
    let text = super::prompt(&prompt, &policy, Palette::PLAIN);

    let headings = text.lines().filter(|line| !line.is_empty() && !line.starts_with(' '));
    let headings: Vec<_> = headings.filter_map(|line| line.split(" (").next()).collect();
    let expected = "tool search_trace, tool read_trace, tool keep_notes, system, reply, user, reply, \
                    result of research, reply, error of look, reply, reply, user, reply, result of refund";
    assert_eq!(headings[..headings.len() - 1].join(", "), expected);
    assert!(text.contains("\n  ␛[2Jno such\n  table\n"), "{text}");
    assert!(
        text.contains(&format!("\n{} tokens of a budget of 8,000", policy.count(&prompt))),
        "{text}"
    );
}
