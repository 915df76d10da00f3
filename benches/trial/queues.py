"""The tickets: tests of a newer release that fail on an older release's source."""

from typing import NamedTuple


class Queue(NamedTuple):
    package: str
    older: str
    newer: str
    source: str
    """The folder of the package's code, within its source archive."""
    tests: tuple[str, ...]


QUEUES = {
    "click": Queue(
        package="click",
        older="8.3.3",
        newer="8.5.1",
        source="src/click",
        tests=(
            "tests/test_commands.py::test_subcommand_metavar_marks_optional",
            "tests/test_commands.py::test_suggest_possible_commands",
            "tests/test_defaults.py::test_default_map_nargs",
            "tests/test_termui.py::test_progressbar_lands_on_final_position",
            "tests/test_arguments.py::test_argument_help",
            "tests/test_formatting.py::test_wrap_text_visible_width",
            "tests/test_options.py::test_missing_envvar_sequence",
            "tests/test_termui.py::test_hide_input_error_message",
            "tests/test_basic.py::test_param_named_help",
            "tests/test_abort_interrupt.py::test_interrupt_while_reporting_abort",
            "tests/test_options.py::test_bool_flag_group_competition",
            "tests/test_basic.py::test_choice_argument_optional_metavar",
        ),
    ),
    "sqlglot": Queue(
        package="sqlglot",
        older="26.0.0",
        newer="26.6.0",
        source="sqlglot",
        tests=(
            "tests/dialects/test_duckdb.py::TestDuckDB::test_from_first_with_parentheses",
            "tests/dialects/test_snowflake.py::TestSnowflake::test_offset_without_limit",
            "tests/dialects/test_oracle.py::TestOracle::test_xml_table",
            "tests/dialects/test_tsql.py::TestTSQL::test_date_diff",
            "tests/dialects/test_postgres.py::TestPostgres::test_xmlelement",
            "tests/dialects/test_duckdb.py::TestDuckDB::test_simplified_pivot_unpivot",
            "tests/dialects/test_dialect.py::TestDialect::test_is_ascii",
            "tests/dialects/test_oracle.py::TestOracle::test_connect_by",
            "tests/test_parser.py::TestParser::test_udf_meta",
            "tests/dialects/test_snowflake.py::TestSnowflake::test_flatten",
            "tests/dialects/test_dialect.py::TestDialect::test_current_schema",
            "tests/test_lineage.py::TestLineage::test_pivot_with_alias",
        ),
    ),
}
