"""Running an ONNX model on onnxruntime's CPU provider, without graph optimizations."""

import onnxruntime

from pycomp.compiler.backend import UNSATURATED, Job, Ran


def run(job: Job) -> Ran:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4  # errors are raised too
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if job.setting == UNSATURATED:  # one of its extended optimizations does that
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    if job.model:
        external = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(external, str(job.folder))
    model = job.model or job.file("")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    feeds = {port["port"]: array for port, array in job.feeds}
    return job.timed(lambda: session.run([port["port"] for port in job.outputs], feeds))
