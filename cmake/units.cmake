# Which of the library's sources compile together.

# cudnn-frontend's headers take a minute, and CAF's several seconds.
cuactor_join(cuactor cudnn.cpp "^kernels/cudnn/")
cuactor_join(cuactor caf.cpp
  "_actor\\.cpp$|^actors/(mail/|handles/caf_message\\.cpp$|runtime_state\\.cpp$)")

# The demo's build leaves these out, or for the catalogue has a shorter one. Apart, they let a full
# build reuse all other units.
cuactor_join(cuactor catalogue.cpp "^kernels/catalogue")
cuactor_join(cuactor further_requests.cpp ${further_requests})
cuactor_join(cuactor further_kernels.cpp ${further_kernels})

# Futures and recycled blocks are on the path of every request, so they are inlined there.
cuactor_join(cuactor messages.cpp "^(messages/|base/(async/|recycling))")
cuactor_join(cuactor device.cpp "^(base|device)/")
cuactor_join(cuactor gemm.cpp "^kernels/gemm/")
cuactor_join(cuactor plans.cpp "^kernels/.*/cuda/")
cuactor_join(cuactor kernels.cpp "^kernels/")
cuactor_join(cuactor isolation.cpp "^actors/isolation/")
cuactor_join(cuactor actors.cpp "^actors/")
cuactor_join(cuactor service.cpp "^service/")
cuactor_join(cuactor weights.cpp "^models/(files|weights)/")
cuactor_join(cuactor operators.cpp "^models/operators/")
cuactor_join(cuactor rewrites.cpp "^models/(precision|rewrite)/")
cuactor_join(cuactor onnx.cpp "^models/onnx/")
cuactor_join(cuactor models.cpp "^models/")
cuactor_join(cuactor testing.cpp "^testing/")

# The driver loads a unit whole on its first launch, and on a card that the build has no machine
# code for, compiles it whole. So only kernels that programs tend to use together are joined.
cuactor_join(cuactor copies.cu "^kernels/(copy|fill)/")
cuactor_join(cuactor maps.cu "^kernels/(activation|elementwise|reduction)/")
cuactor_join(cuactor products.cu "^kernels/(convolution|epilogue|matmul)/")
cuactor_join(cuactor pooling.cu "^kernels/(general_pooling|lrn|pooling)/")
cuactor_join(cuactor norm.cu "^kernels/norm/")
cuactor_join(cuactor sequences.cu "^kernels/(attention|dropout|rnn)/")
cuactor_join(cuactor indexing.cu "^kernels/(indexing|language|shape)/")
cuactor_join(cuactor selection.cu "^kernels/(random|sampling|scan|top_k)/")
cuactor_join(cuactor vision.cu "^kernels/(grid_sample|nms|resize)/")
cuactor_join(cuactor quantization.cu "^kernels/quantization/")
