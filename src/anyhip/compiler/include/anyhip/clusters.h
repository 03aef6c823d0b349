// Clusters of blocks, and the rest that compute capability 9.0 brought. These run only on such a GPU.
#pragma once

#include <anyhip/address_spaces.h>
#include <anyhip/vector_types.h>

#define ANYHIP_READ(result, name) asm("mov.u32 %0, %%" name ";" : "=r"(result))
#define ANYHIP_REGISTER(function, name) \
  ANYHIP_DEVICE unsigned function() { \
    unsigned value;                   \
    ANYHIP_READ(value, name);         \
    return value;                     \
  }
#define ANYHIP_AXES(function, name)  \
  ANYHIP_DEVICE dim3 function() {    \
    dim3 value;                      \
    ANYHIP_READ(value.x, name ".x"); \
    ANYHIP_READ(value.y, name ".y"); \
    ANYHIP_READ(value.z, name ".z"); \
    return value;                    \
  }
ANYHIP_AXES(__clusterDim, "cluster_nctaid")
ANYHIP_AXES(__clusterRelativeBlockIdx, "cluster_ctaid")
ANYHIP_AXES(__clusterGridDimInClusters, "nclusterid")
ANYHIP_AXES(__clusterIdx, "clusterid")
ANYHIP_REGISTER(__clusterRelativeBlockRank, "cluster_ctarank")
ANYHIP_REGISTER(__clusterSizeInBlocks, "cluster_nctarank")
#undef ANYHIP_AXES
#undef ANYHIP_REGISTER
#undef ANYHIP_READ

ANYHIP_DEVICE unsigned __clusterDimIsSpecified() {
  unsigned found;
  asm("selp.u32 %0, 1, 0, %%is_explicit_cluster;" : "=r"(found));
  return found;
}

ANYHIP_DEVICE unsigned __isClusterShared(const void* pointer) {
  unsigned found;
  asm("{ .reg .pred p; isspacep.shared::cluster p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(found) : "l"(pointer));
  return found;
}

ANYHIP_DEVICE void* __cluster_map_shared_rank(const void* own, unsigned rank) {
  void* pointer;
  asm("mapa.u64 %0, %1, %2;" : "=l"(pointer) : "l"(own), "r"(rank));
  return pointer;
}

ANYHIP_DEVICE unsigned __cluster_query_shared_rank(const void* pointer) {
  unsigned rank;
  asm("getctarank.u64 %0, %1;" : "=r"(rank) : "l"(pointer));
  return rank;
}

#define ANYHIP_STATEMENT(function, instruction) \
  ANYHIP_DEVICE void function() { asm volatile(instruction ";" ::: "memory"); }
ANYHIP_STATEMENT(__cluster_barrier_arrive, "barrier.cluster.arrive")
ANYHIP_STATEMENT(__cluster_barrier_arrive_relaxed, "barrier.cluster.arrive.relaxed")
ANYHIP_STATEMENT(__cluster_barrier_wait, "barrier.cluster.wait")
ANYHIP_STATEMENT(__threadfence_cluster, "fence.sc.cluster")
ANYHIP_STATEMENT(cudaGridDependencySynchronize, "griddepcontrol.wait")
ANYHIP_STATEMENT(cudaTriggerProgrammaticLaunchCompletion, "griddepcontrol.launch_dependents")
#undef ANYHIP_STATEMENT
