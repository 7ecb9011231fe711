#include "worker/worker.h"

int main(int argc, char** argv) { splatkiln::WorkerMain(argc, argv, splatkiln::AllJobKinds()); }
