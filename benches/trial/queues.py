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
        older="8.3.0",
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
            "tests/test_context.py::test_hiding_of_unset_sentinel_in_callbacks",
            "tests/test_formatting.py::test_formatting_usage_error_help_hint",
            "tests/test_defaults.py::test_lookup_default_returns_hides_sentinel",
            "tests/test_basic.py::test_version_option_resolves_import_name_to_distribution",
            "tests/test_utils/test_style.py::test_styling_invalid_color",
            "tests/test_options.py::test_callable_flag_value_not_instantiated",
            "tests/test_termui.py::test_editor_path_normalization",
            "tests/test_formatting.py::test_help_formatter_write_usage",
            "tests/test_options.py::test_help_spec",
            "tests/test_utils/test_prompt.py::test_full_prompt_passed_to_readline",
            "tests/test_commands.py::test_deprecated_help_text_is_not_translated",
            "tests/test_options.py::test_suggest_possible_options",
            "tests/test_termui.py::test_string_show_default_in_prompt",
            "tests/test_basic.py::test_custom_version_option",
            "tests/test_options.py::test_flag_value_on_option_with_zero_or_one_args",
            "tests/test_utils/test_sentinel.py::test_parameter_duplication",
            "tests/test_termui.py::test_get_pager_file_nullpager_wraps_textio_stream",
            "tests/test_options.py::test_argument_sharing_param_name_warning",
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
            "tests/dialects/test_clickhouse.py::TestClickhouse::test_ddl",
            "tests/dialects/test_dialect.py::TestDialect::test_count_if",
            "tests/dialects/test_mysql.py::TestMySQL::test_ddl",
            "tests/dialects/test_presto.py::TestPresto::test_cast",
            "tests/dialects/test_trino.py::TestTrino::test_trino",
            "tests/test_transforms.py::TestTransforms::test_eliminate_join_marks",
            "tests/dialects/test_tsql.py::TestTSQL::test_datetrunc",
            "tests/dialects/test_starrocks.py::TestStarrocks::test_ddl",
            "tests/dialects/test_hive.py::TestHive::test_time",
            "tests/dialects/test_postgres.py::TestPostgres::test_ddl",
            "tests/dialects/test_druid.py::TestDruid::test_druid",
            "tests/dialects/test_snowflake.py::TestSnowflake::test_timestamps",
            "tests/test_build.py::TestBuild::test_build",
            "tests/dialects/test_oracle.py::TestOracle::test_oracle",
            "tests/dialects/test_athena.py::TestAthena::test_ctas",
            "tests/dialects/test_tsql.py::TestTSQL::test_ddl",
            "tests/dialects/test_redshift.py::TestRedshift::test_identity",
            "tests/dialects/test_duckdb.py::TestDuckDB::test_duckdb",
        ),
    ),
}
