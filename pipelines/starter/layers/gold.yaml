apiVersion: runninglake.io/v1alpha1
kind: Layer
metadata:
  name: gold
