// Graphs as program files, and program files and `.pt2` archives as graphs.
#pragma once

#include <filesystem>

#include "fake/trace/graph.h"
#include "samples/sample.h"

namespace fakecheck {

/// Symbolic sizes are written at their hints, and arguments that rest on them as the calls that compute them.
/// Constants keep their values; parameters keep only their metadata.
Program program_of(const fake::Graph& graph, const std::string& id = "graph");

/// Throws BadInput for an unknown op, or for arguments that don't fit a schema.
fake::Graph graph_of(const Program& program);

/// Writes the graph as a file of one program.
void save(const fake::Graph& graph, const std::filesystem::path& path);

}  // namespace fakecheck
