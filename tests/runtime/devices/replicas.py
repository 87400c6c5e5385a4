"""Values and functions for tests that run on a strategy's replicas."""

import tapeflow as tf

FORMS = ["eager", "traced", "concrete", "nested", "loaded"]


def per_replica(strategy, values):
    return strategy.experimental_distribute_values_from_function(
        lambda context: tf.convert_to_tensor(values[context.replica_id_in_sync_group])
    )


def local_lists(strategy, value):
    return [each.numpy().tolist() for each in strategy.experimental_local_results(value)]


def in_form(form, function, directory, spec, state=()):
    """The function of one tensor. In the last three forms, it is traced with no replicas."""
    if form in ("eager", "traced"):
        return function if form == "eager" else tf.function(function)
    module = tf.Module()
    module.state, module.function = list(state), tf.function(function, input_signature=[spec])
    concrete = module.function.get_concrete_function()
    if form == "loaded":
        tf.saved_model.save(module, directory)
        return tf.saved_model.load(directory).function
    return concrete if form == "concrete" else tf.function(lambda x: concrete(x))
