<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment holds 512 kB, less than one camera frame, so frames are
  lost or sent again. Give this profile to the process that PUBLISHES the frames:

    export FASTRTPS_DEFAULT_PROFILES_FILE=$(ros2 pkg prefix exnet_ros)/share/exnet_ros/config/fastdds_large_frames.xml

  Each process that uses it takes 64 MB of /dev/shm.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <maxMessageSize>8388608</maxMessageSize>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>other_machines</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_frames" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>other_machines</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
