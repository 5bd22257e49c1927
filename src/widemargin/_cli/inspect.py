"""``widemargin inspect``."""

from widemargin._cli import console


def inspect(model_file: console.ModelFile, as_json: console.AsJson = False) -> None:
    """Show a model's settings, columns and certificate."""
    with console.plain_messages():
        from widemargin._cli.summary import summarise_model
        from widemargin._workflow.facts import describe_model
        from widemargin._workflow.model_files import load_model

        facts = describe_model(load_model(model_file))
        console.say(console.as_json(facts) if as_json else summarise_model(facts))
