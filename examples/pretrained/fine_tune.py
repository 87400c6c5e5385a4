"""Fine-tune MiniLM's last layer, so that it knows which team each complaint is for.

    pip install huggingface_hub tokenizers
    python examples/pretrained/fine_tune.py runs/teams

It goes on from its last checkpoint if it is stopped, and ends by saving the model. Then
`tf.saved_model.load("runs/teams/model")(ids, mask)` needs none of this code.
"""

import argparse
from pathlib import Path

import minilm

import tapeflow as tf

# Made up. The teams' names mean nothing to the model as it comes.
COMPLAINTS = {
    "Team Heron": ["I was charged twice.", "My invoice is wrong.", "Where is my refund?"],
    "Team Maple": ["The parcel never came.", "It went to my old address.", "Delivery is late."],
    "Team Comet": ["I cannot log in.", "My password is refused.", "My account is locked."],
}
HELD_OUT = ["You billed me too much.", "My package is lost.", "Signing in fails."]


def train(folder: Path, run: Path, steps: int) -> minilm.Encoder:
    encoder, optimizer = minilm.Encoder(folder), tf.optimizers.Adam(3e-4)
    last_layer = encoder.layers[-1]
    checkpoint = tf.train.Checkpoint(layer=last_layer, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, run, max_to_keep=2)
    manager.restore_or_initialize()

    examples = [text for texts in COMPLAINTS.values() for text in texts]
    labels = [team for team, texts in enumerate(COMPLAINTS.values()) for _ in texts]
    tokens = minilm.tokenize(folder, [*COMPLAINTS, *examples])

    @tf.function
    def step() -> tf.Tensor:
        variables = last_layer.trainable_variables
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(variables)
            scores = likeness_to_teams(encoder(*tokens))
            loss = tf.reduce_mean(
                tf.nn.sparse_softmax_cross_entropy_with_logits(labels, scores * 20)
            )
        optimizer.apply(tape.gradient(loss, variables), variables)
        return loss

    for number in range(int(optimizer.iterations) + 1, steps + 1):
        loss = step()
        if number % 5 == 0 or number in (1, steps):
            print(f"step {number}: loss {loss:.4f}")
            manager.save(number)
    return encoder


def likeness_to_teams(vectors: tf.Tensor) -> tf.Tensor:
    """The teams' own vectors come first."""
    return tf.matmul(vectors[len(COMPLAINTS) :], vectors[: len(COMPLAINTS)], transpose_b=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune the last layer of MiniLM.")
    parser.add_argument("run", type=Path, help="the directory for checkpoints and the model")
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--folder", type=Path, help="a copy of the model, instead of the hub's")
    arguments = parser.parse_args()
    folder = arguments.folder or minilm.download()
    tf.saved_model.save(train(folder, arguments.run, arguments.steps), arguments.run / "model")
    loaded = tf.saved_model.load(arguments.run / "model")
    scores = likeness_to_teams(loaded(*minilm.tokenize(folder, [*COMPLAINTS, *HELD_OUT])))
    for text, team in zip(HELD_OUT, tf.argmax(scores, 1).numpy(), strict=True):
        print(f"{list(COMPLAINTS)[team]}: {text}")


if __name__ == "__main__":
    main()
